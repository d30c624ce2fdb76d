"""Which of a table's columns and rows a model takes, and why it leaves the others."""
