"""Finds a model's limits from its training vectors: what it does not know, and what is wrong in the data."""
