"""The symbols that transcripts hold and their alphabet lacks."""

from collections import Counter

from tonelid.errors import TonelidError

MOST_UNKNOWN = 0.1  # above this share, the alphabet or the tier is probably the wrong one


class SymbolFaults:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.places: dict[str, str] = {}
        self.known = 0

    def __bool__(self) -> bool:
        return bool(self.counts)

    @property
    def total(self) -> int:
        return self.counts.total()

    def add(self, symbol: str, place: str, count: int = 1) -> None:
        self.counts[symbol] += count
        self.places.setdefault(symbol, place)

    def update(self, other: "SymbolFaults") -> None:
        self.known += other.known
        for symbol, count in other.counts.items():
            self.add(symbol, other.places[symbol], count)

    def lines(self) -> list[str]:
        """Each symbol, its count and its first place, the commonest first."""
        return [f"{symbol}\t{count}\t{self.places[symbol]}" for symbol, count in self.counts.most_common()]

    def commonest(self) -> str:
        return ", ".join(f"{s[:40]!r} ({count}, first at {self.places[s]})" for s, count in self.counts.most_common(3))

    def check(self, source: object) -> None:
        """Refuse a file or corpus of which too much is unknown."""
        read = self.known + self.total
        if self.total > MOST_UNKNOWN * read:
            raise TonelidError(
                f"{source}: {self.total} of {read} symbols are unknown, most often {self.commonest()}; "
                "name the right alphabet with --alphabet, or the tiers that hold phones with --tiers"
            )
