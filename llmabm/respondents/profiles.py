"""Joining respondents to the social-media profiles of people like them."""

import itertools
import random
from pathlib import Path

from llmabm.errors import InputError
from llmabm.tables import MISSING, column_name, read_table

MATCHED_ON = ("gender", "race", "party", "region")
PROFILE_WORDS = 60
_ALIASES = dict.fromkeys(["bio", "posts", "profile", "tweets"], "text") | {"sex": "gender"}
_SYNONYMS = {"male": "man", "men": "man", "m": "man", "female": "woman", "women": "woman", "f": "woman"}
_SYNONYMS |= {"democratic": "democrat", "african american": "black", "caucasian": "white"}


def read_profiles(path: Path) -> list[dict[str, str]]:
    """A table with ``text``, and any of the columns in ``MATCHED_ON``."""
    table = read_table(path, ["text"], _ALIASES, only=MATCHED_ON)
    profiles = [
        {str(name): group_key(cell) for name, cell in row.items() if cell and name != "text"}
        | {"text": " ".join(row["text"].split()[:PROFILE_WORDS])}
        for row in table.to_dict("records")
        if row["text"].lower() not in MISSING
    ]
    if not profiles:
        raise InputError(f"{path} has no profile with any text.")
    return profiles


def group_key(words: str) -> str:
    """One spelling for a group, as a codebook, a profile or a poll may name it.

    >>> [group_key(words) for words in ["a Democrat", "Democrats", "FEMALE", "an independent"]]
    ['democrat', 'democrat', 'woman', 'independent']
    """
    key = column_name(words).replace("_", " ").removeprefix("a ").removeprefix("an ").removeprefix("the ")
    key = key if key.endswith("ss") else key.removesuffix("s")
    return _SYNONYMS.get(key, key)


class ProfileMatcher:
    """Draws among the profiles that share the most attributes with a person. Earlier attributes break ties."""

    def __init__(self, profiles: list[dict[str, str]]) -> None:
        self._kinds: dict[tuple[str | None, ...], list[str]] = {}
        for profile in profiles:
            self._kinds.setdefault(tuple(map(profile.get, MATCHED_ON)), []).append(profile["text"])
        self._best: dict[tuple[str | None, ...], tuple[list[str], list[str]]] = {}

    def match(self, groups: dict[str, str], stream: random.Random) -> tuple[str, list[str]]:
        if (person := tuple(map(groups.get, MATCHED_ON))) not in self._best:
            shared = {
                kind: [own is not None and own == theirs for own, theirs in zip(kind, person, strict=True)]
                for kind in self._kinds
            }
            best = max(shared.values(), key=lambda same: (sum(same), same))
            texts = [text for kind, same in shared.items() if same == best for text in self._kinds[kind]]
            self._best[person] = texts, list(itertools.compress(MATCHED_ON, best))
        texts, names = self._best[person]
        return stream.choice(texts), names
