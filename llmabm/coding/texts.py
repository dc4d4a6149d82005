"""Which cells hold a text to code. The coder, the sheet and the shares must agree on that."""

from typing import Any

import pandas as pd

from llmabm.tables import MISSING


def text_in(cell: Any) -> str:
    """Its words on one line, or nothing if it is blank or marked as missing.

    >>> text_in(" Too\\ndear "), text_in("NA"), text_in(None)
    ('Too dear', '', '')
    """
    text = " ".join(str(cell).split()) if pd.notna(cell) else ""
    return "" if text.lower() in MISSING else text
