"""Calls functions in child processes, which may tune themselves as they like."""
