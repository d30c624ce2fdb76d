"""The ambiguity sets, a file for each. Code outside `dro/` reaches them only through an `Adversary`."""
