"""What a stream may need to hear, besides the encoder's vectors."""

from collections.abc import Collection

PHONES = "phones"
F0 = "f0"  # it comes with the broad classes

Needs = Collection[str]
