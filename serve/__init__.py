"""Exports runs as SavedModels, and serves SavedModels."""
