"""N-gram models over token sequences."""
