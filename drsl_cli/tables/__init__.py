"""A table: its schema, how a file or a frame becomes one, the choice of its columns, and its split."""
