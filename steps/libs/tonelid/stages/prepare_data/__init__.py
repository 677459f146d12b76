"""Stage 0."""
