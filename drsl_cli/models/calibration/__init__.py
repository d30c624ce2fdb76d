"""What a model keeps, in place of rows, to tell how unusual a row or a table is."""
