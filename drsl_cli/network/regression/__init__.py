"""Skeletons from regressions: Reg, KL and Wass."""
