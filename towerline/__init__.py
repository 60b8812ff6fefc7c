"""The front door: one command, `towerline`."""
