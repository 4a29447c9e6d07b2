"""Builds one HTML file that holds its script, its style and its data, and may load nothing else."""

import base64
import hashlib
import html
import json
from pathlib import Path
from typing import NamedTuple

import msgspec

from podplan.report.text.page import escape_controls

ASSETS = Path(__file__).parent / "assets"

_STYLES = ("base.css", "blocks.css", "map.css", "panels.css", "layout.css")


class Document(NamedTuple):
    """A finished page."""

    content: bytes
    policy: str
    """The Content-Security-Policy, which `content` also holds."""


def _hash_source(text: str) -> str:
    """Return the Content-Security-Policy source that allows exactly this inline script or style."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def document(title: str, bundle: Path, data: object = None, *, connects: bool = False) -> Document:
    """Return a page that the script in `bundle` draws from `data`. With `connects`, it may call its own server."""
    script = bundle.read_text(encoding="utf-8")
    style = "".join((ASSETS / name).read_text(encoding="utf-8") for name in _STYLES)
    icon = base64.b64encode((ASSETS / "icon.svg").read_bytes()).decode()
    directives = [
        "default-src 'none'",
        f"script-src {_hash_source(script)}",
        f"style-src {_hash_source(style)}",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",  # so that innerHTML throws
    ]
    if connects:
        directives.append("connect-src 'self'")
    policy = "; ".join(directives)
    # With no `<` in it, nothing in the data can end its element.
    payload = json.dumps(msgspec.to_builtins(data), separators=(",", ":")).replace("<", "\\u003c")
    content = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(escape_controls(title))}</title>
<link rel="icon" href="data:image/svg+xml;base64,{icon}">
<style>{style}</style>
</head>
<body>
<noscript>This page is drawn by its own script. Save it and open it in a browser.</noscript>
<div id="page"></div>
<script id="data" type="application/json">{payload}</script>
<script type="module">{script}</script>
</body>
</html>
"""
    return Document(content.encode(), policy)
