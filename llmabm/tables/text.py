"""Text files as editors and spreadsheets save them, and the limit on any file's size."""

import warnings
from pathlib import Path

import chardet

from llmabm.errors import InputError

LARGEST_FILE = 1024**3
# Unicode, and Windows' code pages. Given 1250 or older ones too, chardet often mistakes 1252 text with few accents.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)


def check_size(path: Path) -> None:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path} is larger than the limit of 1 GB. Save only the columns that you need.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: str | Path) -> str:
    """Read a text file as editors and spreadsheets save it.

    Args:
        path: A file in Unicode or a Windows code page. A code page is a guess, which a warning names.

    Returns:
        Its text, with "\\n" for every kind of line ending.

    Raises:
        InputError: The file cannot be read, is not text, or is larger than 1 GB.
    """
    check_size(path := Path(path))
    try:
        data = path.read_bytes()
        encoding = chardet.detect(data, max_bytes=LARGEST_FILE, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
        text = data.decode(encoding)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not a text file, or its encoding is damaged. Save it as CSV in UTF-8.")
    if not encoding.lower().startswith(("utf", "ascii")):
        advice = "If that is the wrong encoding, its letters are garbled: save it as UTF-8."
        warnings.warn(f"{path} is not valid UTF-8, and was read as {encoding}. {advice}", stacklevel=1)
    return text.replace("\r\n", "\n").replace("\r", "\n")
