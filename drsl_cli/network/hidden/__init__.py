"""Learning when the true states of cells are hidden, because the cells are blank or may be wrong."""
