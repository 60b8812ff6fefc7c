"""Runs a graph whose trunk is frozen: each photo once, and then the head to convergence."""
