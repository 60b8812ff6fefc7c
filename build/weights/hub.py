"""Fetches a file from the Hugging Face hub, through its cache, and verifies it."""

import hashlib
import re
from pathlib import Path

from build.weights.formats import check_suffix
from train.contract.commands import UserError

SCHEME = "hf://"
SHA256 = "[0-9a-fA-F]{64}"
ADDRESS = re.compile(rf"{SCHEME}([^/#]+/[^/#]+)/([^#]+)(?:#sha256=({SHA256}))?")
TIMEOUT_SECONDS = 5


def fetch(source: str) -> Path:
    """The local copy of `hf://OWNER/REPO/FILE[#sha256=HEX]`. A good cached copy needs no network."""
    address = ADDRESS.fullmatch(source)
    if not address:
        raise UserError(
            f"{source} should read hf://OWNER/REPO/FILE, optionally with #sha256= and 64 hex digits"
        )
    repository, name, pinned = address.groups()
    check_suffix(name)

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
        print(f"Downloading {repository}/{name} ({(listed.size or 0) / 1e6:,.0f} MB)", flush=True)
        path = Path(hub.hf_hub_download(repository, name, force_download=isinstance(cached, str)))
    except Exception as error:  # the HTTP library, and so the kinds of error, vary with the hub's version
        cause = str(error).strip().partition("\n")[0].removesuffix(": None.") or type(error).__name__
        raise UserError(
            f"cannot download {repository}/{name} ({cause}).\n"
            f"Fetch https://huggingface.co/{repository}/resolve/main/{name} some other way and add "
            f"--pretrained path/to/{Path(name).name}, or train from scratch with --pretrained none"
        ) from None
    expected = pinned or listed.etag or ""
    if not _matches(path, expected):
        raise UserError(
            f"{repository}/{name} does not have the SHA-256 {expected}, so it was damaged or has been "
            "replaced; try again, or pass a file that you trust with --pretrained FILE"
        )
    return path


def _matches(path: Path, checksum: str) -> bool:
    """The hub lists a SHA-256 for large files only; a small one's length is checked as it downloads."""
    if not re.fullmatch(SHA256, checksum):
        return True
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == checksum.lower()
