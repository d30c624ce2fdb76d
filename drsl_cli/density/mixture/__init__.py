"""MixMG: mixtures of full-covariance Gaussians, and weighted EM for many of them at once."""
