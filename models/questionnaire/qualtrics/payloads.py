"""The shapes in which a .qsf holds things."""

import re
import warnings
from typing import Any

Payload = dict[str, Any]
_MEDIA = "img", "iframe", "video", "audio", "embed", "object", "svg", "canvas"
_LINES = "p", "div", "li", "tr", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote"


def mapping(value: Any) -> Payload:
    """An empty table may be written as a list, as false or as null, and one with the keys 0, 1, 2 as a list."""
    if isinstance(value, list):
        return {str(place): each for place, each in enumerate(value)}
    return value if isinstance(value, dict) else {}


def in_order(payload: Payload, kind: str) -> dict[str, Payload]:
    """Its "Choice"s or "Answer"s by their keys, without those that are never displayed."""
    found = mapping(payload.get(f"{kind}s"))
    hidden = mapping(mapping(payload.get("Randomization")).get("Advanced")).get("Undisplayed") or []
    keys = map(str, mapping(payload.get(f"{kind}Order")).values() or found)
    return {
        key: mapping(found[key]) for key in keys if key in found and not (kind == "Choice" and key in map(str, hidden))
    }


def plain_text(html: object) -> str:
    """
    >>> plain_text("<p>How <b>fair</b>&nbsp;is it?</p><table><tr><td>A</td><td>$5</td></tr></table>")
    'How fair is it?\\nA | $5'
    >>> plain_text('<ol><li><s>$20</s> $10</li><li>10<sup>3</sup><b style="display: none">x</b></li></ol>')
    '1. (crossed out: $20) $10\\n2. 10^3'
    """
    soup = _parsed(re.sub(r"\s+", " ", str("" if html is None else html)))
    for tag in [*soup.find_all(["style", "script"]), *soup.find_all(style=re.compile(r"display:\s*none"))]:
        tag.extract()
    for tag in [*soup.find_all(["s", "strike", "del"]), *soup.find_all(style=re.compile("line-through"))]:
        tag.insert(0, "(crossed out: ")
        tag.append(")")
    for tag in soup.find_all("sup", string=re.compile(r"^-?\d")):
        tag.insert(0, "^")
    for tag in soup.select("ol > li"):
        tag.insert(0, f"{len(tag.find_previous_siblings('li')) + 1}. ")
    for tag in soup.find_all(["br", *_LINES]):
        in_a_cell = tag.name != "tr" and tag.find_parent(["td", "th"])
        tag.insert_before(" " if in_a_cell else "\n")
        tag.insert_after(" " if in_a_cell else "\n")
    for tag in soup.find_all(["td", "th"]):
        tag.insert_before(" | " if tag.find_previous_sibling(["td", "th"]) else "")
    lines = (" ".join(line.replace("\u200b", "").split()) for line in soup.get_text().split("\n"))
    return "\n".join(filter(None, lines))


def media_in(html: object) -> list[str]:
    """The tags of its pictures, sounds and videos."""
    return [str(tag) for tag in _parsed(str(html)).find_all(_MEDIA)] if "<" in str(html) else []


def _parsed(html: str) -> Any:
    import bs4

    with warnings.catch_warnings(action="ignore", category=bs4.UnusualUsageWarning):  # A text may look like a URL.
        return bs4.BeautifulSoup(html, "html.parser")
