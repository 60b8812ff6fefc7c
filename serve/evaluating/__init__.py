"""Scores exports on labelled photos."""
