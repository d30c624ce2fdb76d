"""The contract of a structure learner."""
