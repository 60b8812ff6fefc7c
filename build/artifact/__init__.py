"""Emits the graphs for a configuration, and writes them as `graph.meta`."""
