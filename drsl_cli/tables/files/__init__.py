"""From a file in any format to its columns of cells."""
