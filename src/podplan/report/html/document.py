"""One HTML file that holds its script, its style and its data, and may load nothing else."""

import base64
import hashlib
import html
import json
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from podplan.report.page import harmless

ASSETS = Path(__file__).parent / "assets"

_STYLES = ("base.css", "map.css", "panels.css")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:function|class|const) (\w+))", re.MULTILINE)


class Document(NamedTuple):
    content: bytes
    policy: str
    """The Content-Security-Policy, which `content` also holds."""


def _gather(path: Path, modules: dict[Path, str]) -> None:
    """Turns an ES module into a block that leaves its exports in `modules`, after the blocks that it imports."""

    def imported(statement: re.Match[str]) -> str:
        source = (path.parent / statement[2]).resolve()
        if source not in modules:
            _gather(source, modules)
        return f'const {statement[1]} = modules["{source.name}"];'

    text = _IMPORT.sub(imported, path.read_text(encoding="utf-8"))
    exports = ", ".join(name for _, name in _EXPORT.findall(text))
    body = _EXPORT.sub(r"\1", text)
    modules[path] = f'{{\n{body}modules["{path.name}"] = {{ {exports} }};\n}}\n'


def _script(entry: Path) -> str:
    modules: dict[Path, str] = {}
    _gather(entry.resolve(), modules)
    return "const modules = {};\n" + "".join(modules.values())


def _allowed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def document(title: str, entry: Path, data: object = None, *, connects: bool = False) -> Document:
    """`entry` is the module that draws the page. With `connects` it may ask its own server for more."""
    script = _script(entry)
    style = "".join((ASSETS / name).read_text(encoding="utf-8") for name in _STYLES)
    icon = base64.b64encode((ASSETS / "icon.svg").read_bytes()).decode()
    directives = [
        "default-src 'none'",
        f"script-src {_allowed(script)}",
        f"style-src {_allowed(style)}",
        "img-src data:",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",  # so that innerHTML throws
    ]
    policy = "; ".join(directives + ["connect-src 'self'"] * connects)
    # With no `<` in it, nothing in the data can end its element.
    payload = json.dumps(msgspec.to_builtins(data), separators=(",", ":")).replace("<", "\\u003c")
    content = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(harmless(title))}</title>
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
