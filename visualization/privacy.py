"""Taking the host's paths and its servers' addresses out of what a class sees."""

import re

_ADDRESS = re.compile(r"@?\bhttps?://[^\s,;'\")]+")
_PART = r"[^/\\\s,;'\"]+(?: [^/\\\s,;'\"]+)?"
# Backslashes need a drive or a share before them, since JSON's escapes are backslashes too.
_FOLDERS = re.compile(
    r"(?<![^\s\"'`=:,;(\[{@])"
    rf"(?:(?:~|\.\.?)?/(?:{_PART}/)+|(?:[A-Za-z]:[/\\]+|\\\\+(?=[\w.$-]{{3}}))(?:{_PART}[/\\]+)+)"
)


def discreet(text: str) -> str:
    """A path keeps its last part.

    >>> discreet("openai:m@http://10.0.0.5:8000/v1 read /home/ann/My data/lab.csv and hf:org/name, 3/4/5 and/or more")
    'openai:m read lab.csv and hf:org/name, 3/4/5 and/or more'
    """
    return _FOLDERS.sub("", _ADDRESS.sub(lambda found: "" if found[0][0] == "@" else "a server", text))
