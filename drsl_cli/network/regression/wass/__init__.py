"""Wasserstein DRO: Adam on the outer problem, and the searches for the inner maximum."""
