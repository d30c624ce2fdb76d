"""A probabilistic circuit: an average of hidden Chow-Liu trees, with a noisy channel on each cell."""
