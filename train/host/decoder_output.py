"""libjpeg writes its warnings straight to standard error, and names no file."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import IO

_WARNING = re.compile(
    r"^(Corrupt JPEG data|Premature end of JPEG|Invalid SOS parameters|Inconsistent progression"
    r"|Warning: unknown JFIF|Unknown Adobe color|libpng warning).*\n?",
    re.MULTILINE,
)


class DecoderOutput:
    def __init__(self, file: IO[bytes]) -> None:
        self._descriptor = file.fileno()

    @property
    def length(self) -> int:
        return os.fstat(self._descriptor).st_size

    def text(self, start: int = 0) -> str:
        """Call it only while nothing is being decoded."""
        os.lseek(self._descriptor, start, os.SEEK_SET)
        return os.read(self._descriptor, self.length - start).decode(errors="replace")

    def warning(self, start: int) -> str | None:
        return match[0].strip() if (match := _WARNING.search(self.text(start))) else None


@contextmanager
def captured_decoder_output() -> Iterator[DecoderOutput]:
    """Python's own standard error goes on as before. What else the libraries write follows at the end."""
    sys.stderr.flush()
    with (
        tempfile.TemporaryFile("a+b") as file,
        os.fdopen(os.dup(2), "w", 1, errors="backslashreplace") as real,
    ):
        output = DecoderOutput(file)
        os.dup2(file.fileno(), 2)
        try:
            with redirect_stderr(real if sys.stderr is sys.__stderr__ else sys.stderr):
                yield output
        finally:
            os.dup2(real.fileno(), 2)
            real.write(_WARNING.sub("", output.text()))
