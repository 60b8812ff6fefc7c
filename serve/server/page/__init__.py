"""The page at `/`, where people try a model. It loads nothing from outside."""

import base64
import hashlib
from importlib.resources import files

_SCRIPT, _STYLE, _MARKUP = (
    (files(__name__) / name).read_text(encoding="utf-8") for name in ("page.js", "page.css", "page.html")
)
_HASHES = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (_SCRIPT, _STYLE)]

PAGE = _MARKUP.replace("<style>", f"<style>{_STYLE}").replace("<script>", f"<script>{_SCRIPT}")
PAGE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; connect-src 'self'; img-src data:; frame-ancestors 'none'; "
        "script-src 'sha256-{}'; style-src 'sha256-{}'".format(*_HASHES)
    )
}
