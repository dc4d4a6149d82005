"""Where a visitor is, and all that they have set. It is the part of the URL after "#", so it can be shared."""

from dataclasses import dataclass, field
from typing import Self
from urllib.parse import parse_qsl, quote, unquote, urlencode

OTHER = "b."
LONGEST, LONGEST_MOVE = 1_000_000, 300


@dataclass
class Address:
    """A parameter's value is kept as text, since only the page's controls can say what it means.

    ``other`` has the values in which a second run differs, if there is one. With ``fork``, they hold after that step.
    ``past`` names a live page's replies so far. The page's own keys begin with "_", which no parameter does.
    """

    page: str = ""
    source: str = ""
    folder: str = ""
    values: dict[str, str] = field(default_factory=dict)
    other: dict[str, str] | None = None
    fork: int | None = None
    step: int = 0
    show: str = ""
    experiment: int | None = None
    moves: tuple[str, ...] = ()
    past: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Whatever cannot be read is left at its default.

        >>> Address.parse("#debate?n=9&b.n=5&_step=x").other
        {'n': '5'}
        """
        page, _, query = text[:LONGEST].removeprefix("#").partition("?")
        pairs = dict(parse_qsl(query, keep_blank_values=True))
        other = {name.removeprefix(OTHER): value for name, value in pairs.items() if name.startswith(OTHER)}
        fork, moves = _count(pairs.get("_fork")), pairs.get("_moves", "").split(",")
        return cls(
            page,
            pairs.get("_source", ""),
            pairs.get("_folder", ""),
            {name: value for name, value in pairs.items() if not name.startswith(("_", OTHER))},
            other if other or fork is not None or "_compare" in pairs else None,
            fork,
            _count(pairs.get("_step")) or 0,
            pairs.get("_show", ""),
            _count(pairs.get("_try")),
            tuple(unquote(move)[:LONGEST_MOVE] for move in moves if move),
            pairs.get("_past", "")[:40],
        )

    def has_settings_of(self, other: "Address") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in ("source", "values", "other", "fork"))

    def __str__(self) -> str:
        own = {"_source": self.source, "_folder": self.folder, "_compare": 1 if self.other == {} else None}
        own |= {"_fork": self.fork, "_show": self.show, "_try": self.experiment, "_step": self.step or None}
        own |= {"_past": self.past, "_moves": ",".join(quote(move, safe=" ") for move in self.moves)}
        pairs = self.values | {OTHER + name: value for name, value in (self.other or {}).items()}
        query = urlencode(pairs | {name: value for name, value in own.items() if value not in (None, "")}, safe=",")
        return f"{self.page}?{query}" if query else self.page


def as_text(value: object) -> str:
    """
    >>> as_text(True), as_text(0.5), as_text(None)
    ('true', '0.5', '')
    """
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _count(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 10 else None
