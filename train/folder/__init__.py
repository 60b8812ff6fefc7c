"""What a run writes as it goes: checkpoints, history and state."""
