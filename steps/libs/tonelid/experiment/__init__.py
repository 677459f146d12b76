"""A work directory: its paths, settings, stamps and locks."""
