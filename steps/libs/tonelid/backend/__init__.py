"""From stream scores to decisions and metrics."""
