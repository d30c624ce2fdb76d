"""The papers' protocols: corruptions, noise and metrics."""
