"""From words as they were spoken to reported speech, in English. No LLM is asked, so no detail is lost or invented.

A speaker's "I" becomes a name, and not "he" or "she", so the report means the same whoever passes it on.
"""

import re
from datetime import datetime, timedelta

from llmabm.cognition.quotation import QUESTION_MARKS
from llmabm.cognition.wording import weekday

YOU = "you"

_THIRD_PERSON = {"am": "is", "are": "is", "aren't": "isn't", "were": "was", "weren't": "wasn't"}
_THIRD_PERSON |= {"have": "has", "haven't": "hasn't", "do": "does", "don't": "doesn't"}
_SECOND_PERSON = {"am": "are", "was": "were", "wasn't": "weren't"}
_CONTRACTED = {"m": "am", "re": "are", "ve": "have", "ll": "will", "d": "would"}
_AUXILIARY = (
    r"(?:am|are|was|were|have|had|do|did|can|could|will|would|shall|should|may|might|must)(?:n't|'t|not)?|won't"
)
_IRREGULAR_PAST = (
    "ate|became|began|bought|broke|brought|built|came|caught|chose|cut|drank|drew|drove|fell|felt|flew|forgot|found|"
    "gave|got|grew|heard|held|hit|hurt|kept|knew|learnt|led|left|lent|lost|made|meant|met|overheard|paid|put|quit|ran|"
    "read|rode|said|sang|sat|saw|sent|set|slept|sold|spent|spoke|stole|stood|swam|taught|thought|threw|told|took|"
    "understood|went|woke|won|wore|wrote"
)
_TAKES_NO_S = re.compile(rf"{_AUXILIARY}|{_IRREGULAR_PAST}|(?!need$|feed$)\w+ed|and|or|both|for|in|at|to|as")
_ADVERB = r"also|always|even|just|myself|never|now|often|so|sometimes|still|sure|too|\w{2,}(?<![pe])ly|\w+tely"
_PERSON = re.compile(
    rf"\b(?:(?P<before>{_AUXILIARY}) )?(?P<pronoun>I|you)(?:'(?P<short>m|re|ve|ll|d))?\b(?![-']|\.\w)"
    rf"(?:(?P<adverbs>(?: (?:{_ADVERB}))*) (?P<verb>(?!(?:I|you|me|my|your)\b)[a-z]+(?:'t)?)\b)?"
    r"|\b(?P<other>me|my|myself|your|yours|yourself)\b|(?:(?<=\bof )|(?<=\bis ))(?P<mine>mine)\b",
    re.IGNORECASE,
)
_PLURAL = re.compile(r"(?:^|[,:] |\b(?:that|because|when|so) )(?:(?i:you)|(?:(?i:my) )?\w+) and $")
"""What comes before the "I" of "Nina and I are", whose verb stays as it is."""
_SENTENCE_END = re.compile(r"(?<!\bDr\.)(?<!\bMr\.)(?<!\bMs\.)(?<!\bMrs\.)(?<![ap]\.m\.)(?<=[.!?])\s+")
_GREETING = r"(?:oh|ah|well|hi|hey|hello|guess what|by the way|good (?:morning|afternoon|evening|day))(?: there)?"
_LEAD_IN = re.compile(r"(?:did you (?:know|hear)|have you heard)(?: that |[,:] )", re.IGNORECASE)
_PLAIN_START = re.compile(
    r"(?:A|An|The|There|This|That|These|Those|It|We|Our|They|He|She|His|Her|Their|You|Your|Someone|Everyone|On|In|At)\b"
)
_DAY = re.compile(
    r"\b(?P<after>(?:for|until|till|by|about|of|from|since|before|after|is) )?"
    r"(?:(?P<day>tomorrow|today|tonight|yesterday)|this (?P<part>morning|afternoon|evening))\b(?P<owns>'s)?",
    re.IGNORECASE,
)


def report(words: str, now: datetime, *, speaker: str, hearer: str, own: bool = False) -> str:
    """What ``words`` say, from the hearer's point of view, or with ``own``, from the speaker's.

    >>> monday = datetime(2025, 6, 2)
    >>> report("Hi, Jo! I'm throwing a party tomorrow, and I want you there.", monday, speaker="Rosa", hearer="Jo")
    'Rosa is throwing a party on Tuesday, and Rosa wants you there.'
    >>> report("I am glad that you are my friend.", monday, speaker="Rosa", hearer="Jo", own=True)
    'you are glad that Jo is your friend.'
    """
    words = " ".join(words.replace("\u2019", "'").split())
    sentences = [found for each in _SENTENCE_END.split(words) if (found := _substance(each, hearer))] or [words]
    first, second = (YOU, hearer) if own else (speaker, YOU)
    shifted = [_dated(_PERSON.sub(lambda match: _person(match, first, second), each), now) for each in sentences]
    text = " ".join([shifted[0], *(each[:1].upper() + each[1:] for each in shifted[1:])])
    return text[0].lower() + text[1:] if _PLAIN_START.match(text) else text


def is_question(text: str) -> bool:
    """Whether its first sentence asks something."""
    return _SENTENCE_END.split(text)[0].endswith(tuple(QUESTION_MARKS))


def _substance(sentence: str, hearer: str) -> str:
    """The sentence without its greeting or the hearer's name as an address. Empty if that is all it was."""
    name = re.escape(hearer)
    sentence = re.sub(rf"(?i)^(?:{_GREETING}(?: {name})?(?:[,.!?]\s*|$)|{name}(?:, (?!and )|[.!?]$))+", "", sentence)
    sentence = re.sub(rf", {name}(?=[.!?]|$)", "", sentence)
    if lead_in := _LEAD_IN.match(sentence):
        sentence = re.sub(r"\?$", ".", sentence[lead_in.end() :])
    return sentence if any(map(str.isalnum, sentence)) else ""


def _person(match: re.Match[str], first: str, second: str) -> str:
    """A pronoun as the one whom it means, with its verb made to agree."""
    if word := (match["other"] or match["mine"] or "").lower():
        name = first if word.startswith("m") else second
        if name == YOU:
            return {"me": YOU, "my": "your", "mine": "yours", "myself": "yourself"}.get(word, word)
        return name if word == "me" or word.endswith("self") else f"{name}'s"
    is_first = match["pronoun"].lower() == "i"
    name = first if is_first else second
    if name == YOU and not is_first:
        return match[0]
    forms = _SECOND_PERSON if name == YOU else _THIRD_PERSON
    before, short, verb = match["before"], match["short"], match["verb"]
    if short:
        auxiliary = _CONTRACTED[short.lower()]
        name = f"{name} {forms.get(auxiliary, auxiliary)}"
    if before:
        before = forms.get(before.lower(), before) if not short else before
    elif verb and not short and not _PLURAL.search(match.string[: match.start()]):
        # After "you" the next word may be no verb ("see you soon"), so only those in the table change.
        takes_s = is_first and name != YOU and verb.islower() and not _TAKES_NO_S.fullmatch(verb)
        verb = forms.get(verb) or (_with_s(verb) if takes_s else verb)
    return " ".join(filter(None, [before, name + (match["adverbs"] or ""), verb]))


def _with_s(verb: str) -> str:
    if re.search(r"[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return f"{verb}es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else f"{verb}s"


def _dated(text: str, now: datetime) -> str:
    """With the name of the day for "tomorrow" and the like, which would be wrong by the time that it is recalled."""

    def named(match: re.Match[str]) -> str:
        word = (match["day"] or "").lower()
        day = weekday(now + timedelta(days={"tomorrow": 1, "yesterday": -1}.get(word, 0)))
        part = "evening" if word == "tonight" else match["part"]
        when = f"{day} {part}" if part else day
        is_subject = re.match(r" (?:is|was|will)\b", text[match.end() :])
        lead = match["after"] or ("" if match["owns"] or is_subject else "on ")
        return f"{lead}{when}{match['owns'] or ''}"

    return _DAY.sub(named, text)
