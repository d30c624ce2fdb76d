"""Discrete Bayesian networks: the model, its inference, and the learning of its graph."""
