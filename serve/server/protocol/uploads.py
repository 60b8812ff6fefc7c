"""Photos that are posted as they are, alone or in a form, as the JSON request that they stand for."""

from typing import Any

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from client.pictures import HEAD_BYTES, format_of
from serve.server.bounds.json_body import Body
from serve.server.errors import invalid
from train.contract.inference import EXAMPLES, IMAGE_FEATURE

_MOST_PARTS = 1024
_PIECE = 2**20


def uploaded_files(contents: bytes, content_type: str) -> list[bytes] | None:
    """None for a body that is meant as JSON. `curl` declares a photo and JSON alike, so the bytes decide."""
    kind, options = parse_options_header(content_type)
    if kind == "multipart/form-data":
        return _files_in_form(contents, options.get("boundary", ""))
    if kind.startswith("image/") or format_of(bytes(contents[:HEAD_BYTES])):
        return [bytes(contents)]
    return None


def as_body(files: list[bytes], action: str, signature: str) -> Body:
    rows = [{"b64": str(index)} for index in range(len(files))]
    fields: dict[str, Any] = {"signature_name": signature, "instances": rows}
    if action == "classify":
        fields = {"signature_name": signature or EXAMPLES, "examples": [{IMAGE_FEATURE: row} for row in rows]}
    return Body(fields, files, len(files), sum(map(len, files)), is_upload=True)


def _files_in_form(contents: bytes, boundary: str) -> list[bytes]:
    files, pieces, is_file = [], list[Any](), False
    try:
        with PushMultipartParser(boundary, max_segment_count=_MOST_PARTS) as parser:
            for start in range(0, len(contents), _PIECE):
                for event in parser.parse(bytes(contents[start : start + _PIECE])):
                    if isinstance(event, MultipartSegment):
                        pieces, is_file = [], bool(event.filename)
                    elif event:
                        pieces.append(event)
                    elif is_file or (pieces and format_of(bytes(pieces[0][:HEAD_BYTES]))):
                        files.append(b"".join(pieces))
    except MultipartError as error:
        raise invalid(f"the form cannot be read: {error}") from None
    if not files:
        raise invalid("the form holds no file; with curl, send one as -F image=@photo.jpg")
    return files
