"""Fetching, reading and preparing data."""
