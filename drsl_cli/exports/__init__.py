"""Learned graphs and networks, in the formats that other programs read."""
