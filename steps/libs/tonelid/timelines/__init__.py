"""Timelines as files: for annotation tools, as a page, and as clips."""
