"""Takes a graph from its first step to a finished run folder."""
