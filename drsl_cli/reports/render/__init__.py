"""How a report looks, in each format."""
