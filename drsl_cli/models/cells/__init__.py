"""The tests of single cells, which keep one gross cell from drowning in a wide row."""
