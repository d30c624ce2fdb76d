"""MixMG: mixtures of full-covariance Gaussians, and weighted EM for many of them at once."""

from drsl_cli.density.mixture.model import Mixture

__all__ = ["Mixture"]
