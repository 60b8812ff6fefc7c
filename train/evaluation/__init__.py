"""Scores and calibration, from logits and labels alone."""
