"""The protocol for densities: the split, the corruptions and the scores."""
