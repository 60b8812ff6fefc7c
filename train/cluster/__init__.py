"""A worker's peers: who they are, who may connect, and what they share."""
