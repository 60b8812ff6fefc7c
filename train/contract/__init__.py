"""What the stages agree on: stored formats, signature names and how a command behaves."""
