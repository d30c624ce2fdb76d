"""Around a search: the order of the columns, their copies, prior knowledge, and how sure each arrow is."""
