"""The packed model: audio in, decision out."""

SHORTEST_TURN = 1.0  # seconds of speech; here, so that --help can show it and stay instant
