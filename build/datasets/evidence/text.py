"""Reads a user's text file, in whatever encoding it was saved."""

from pathlib import Path
from typing import NamedTuple

from train.contract.commands import UserError

# What Excel and Notepad write, by region.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256"]
_ENCODINGS += ["cp1257", "cp874", "cp932", "cp949", "cp950", "gb18030"]


class Text(NamedTuple):
    content: str  # with plain line ends
    guessed: str | None  # the encoding, if it is neither stated nor Unicode


def read_text(root: Path, name: str, stated: str | None) -> Text:
    from charset_normalizer import from_bytes

    allowed = ["utf_8", "utf_16", stated] if stated else _ENCODINGS
    match = from_bytes((root / name).read_bytes(), cp_isolation=allowed, threshold=1).best()
    if match is None:
        expected = stated or "Unicode or in an encoding of Windows"
        raise UserError(f'{name} is not text in {expected}; save it as UTF-8 ("CSV UTF-8" in Excel)')
    content = str(match).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return Text(content, None if stated or match.encoding.startswith(("utf", "ascii")) else match.encoding)
