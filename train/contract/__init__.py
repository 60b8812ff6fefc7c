"""What the stages agree on: stored formats and signature names."""
