"""MNIST, and the VAE that turns its images into rows."""

VAE_VERSION = 2
"""Raise it when the same settings would give other weights. Older weights and results are then not used."""
