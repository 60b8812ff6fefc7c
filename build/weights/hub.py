"""Fetches a file from the Hugging Face hub, through its cache, and verifies it."""

import hashlib
import re
from functools import cache
from pathlib import Path

from train.host.commands import UserError

SCHEME = "hf://"
SHA256 = "[0-9a-fA-F]{64}"
ADDRESS = re.compile(rf"{SCHEME}([^/#]+/[^/#]+)/([^#]+)(?:#sha256=({SHA256}))?")
TIMEOUT_SECONDS = 5


def fetch(source: str, ways_out: str) -> Path:
    """The local copy of `hf://OWNER/REPO/FILE[#sha256=HEX]`. A good cached copy needs no network.

    `ways_out` says what to do with a copy that was fetched by hand, or without one.
    """
    address = ADDRESS.fullmatch(source)
    if not address:
        raise UserError(
            f"{source} should read hf://OWNER/REPO/FILE, optionally with #sha256= and 64 hex digits"
        )
    repository, name, pinned = address.groups()

    import huggingface_hub as hub
    from huggingface_hub import constants

    # For this process only: the user's settings stay as they are.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        cached = hub.try_to_load_from_cache(repository, name)
        # The cache names a large file after its SHA-256.
        if isinstance(cached, str) and _matches(Path(cached), pinned or Path(cached).resolve().name):
            return Path(cached)
        # A download retries for half a minute before it admits that the hub is out of reach.
        listed = hub.get_hf_file_metadata(hub.hf_hub_url(repository, name), timeout=TIMEOUT_SECONDS)
        size = f"{(listed.size or 0) / 1e6:,.0f} MB"
        print(f"Downloading {repository}/{name} ({size}), once, into {constants.HF_HUB_CACHE}", flush=True)
        path = Path(hub.hf_hub_download(repository, name, force_download=isinstance(cached, str)))
    except Exception as error:  # the HTTP library, and so the kinds of error, vary with the hub's version
        cause = str(error).strip().partition("\n")[0].removesuffix(": None.") or type(error).__name__
        raise UserError(
            f"cannot download {repository}/{name} ({cause}).\n"
            f"Fetch https://huggingface.co/{repository}/resolve/main/{name} some other way, {ways_out}"
        ) from None
    expected = pinned or listed.etag or ""
    if not _matches(path, expected):
        raise UserError(
            f"{repository}/{name} does not have the SHA-256 {expected}, so it was damaged or has been "
            "replaced; try again, or pass a file that you trust with --pretrained FILE"
        )
    return path


def is_file_of(source: str, path: Path) -> bool:
    """Whether `path` has the checksum that `source` pins."""
    return _matches(path, source.partition("#sha256=")[2])


@cache
def _checksum(path: Path, version: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(path: Path) -> str:
    """A file's SHA-256. It is read again only if it has changed."""
    status = path.stat()
    return _checksum(path, (status.st_ino, status.st_size, status.st_ctime_ns))


def _matches(path: Path, expected: str) -> bool:
    """The hub lists a SHA-256 for large files only; a small one's length is checked as it downloads."""
    return not re.fullmatch(SHA256, expected) or checksum(path) == expected.lower()
