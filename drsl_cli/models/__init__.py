"""Fitted models in the data's own terms, and the folder that stores one."""
