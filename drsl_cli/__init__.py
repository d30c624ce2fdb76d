"""Distributionally robust learning of probabilistic models."""
