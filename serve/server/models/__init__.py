"""Which versions are loaded, and the queue in front of each."""
