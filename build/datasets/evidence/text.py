"""Reads a user's text file, in whatever encoding it was saved."""

from pathlib import Path
from typing import NamedTuple

from train.host.commands import UserError

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
# What Excel and Notepad write, by region.
_OF_WINDOWS = [*(f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949, 950)), "gb18030"]


class Text(NamedTuple):
    content: str  # with plain line ends
    guessed: str | None  # the encoding, if it is neither stated nor Unicode


def read_text(root: Path, name: str, stated: str | None) -> Text:
    """`stated` is the encoding of the files that are not Unicode."""
    from chardet import detect

    data = (root / name).read_bytes()
    guess = detect(
        data, include_encodings=_UNICODE + _OF_WINDOWS, max_bytes=len(data) + 1, compat_names=False
    )
    found = guess["encoding"] or "utf-8"
    encoding = found if found in _UNICODE else stated or found
    try:
        content = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise UserError(
            f'{name} is not text in {encoding}; save it as UTF-8 ("CSV UTF-8" in Excel)'
        ) from None
    guessed = None if stated or found in _UNICODE else found
    return Text(content.replace("\r\n", "\n").replace("\r", "\n"), guessed)
