"""Phone and broad-class recognisers."""
