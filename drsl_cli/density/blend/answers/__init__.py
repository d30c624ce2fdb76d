"""What a blend says about cells, given the rest of their rows."""
