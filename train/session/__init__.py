"""A stored graph in a session: fitted to this machine, configured and fed."""
