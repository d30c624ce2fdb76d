"""NN-GBN: a mixture over a few columns x, times a Gaussian network over the rest that depends on x."""
