"""Traces rendered objects to their templates, by the `# Source:` comment that Helm writes above each."""

import re
from pathlib import Path

from podplan.readers.sources import InputFile

_SOURCE = re.compile(rb"^# Source: ([!-~]+/(?:templates|crds)/[!-~]+)\r?$")
_CHART_FILES = ("Chart.yaml", "*/Chart.yaml", "*/*/Chart.yaml", "*/*/*/Chart.yaml")


def templates_by_line(file: InputFile) -> dict[int, str]:
    """Return the template of each document that names one, by the line at which the document's content starts."""
    if file.data.find(b"# Source: ") < 0:
        return {}
    found, template = {}, None
    for number, line in enumerate(file.data[:].split(b"\n"), 1):
        if source := _SOURCE.match(line):
            template = source[1].decode()
        elif template and line.strip() and not line.lstrip().startswith(b"#"):
            found[number], template = template, None
    return found


def _names_chart(chart_file: Path, name: str) -> bool:
    """Return True if a Chart.yaml gives its chart this name."""
    try:
        text = chart_file.read_text(errors="replace")
    except OSError:
        return False
    return bool(re.search(rf"""^name: *["']?{re.escape(name)}["']?\s*(#.*)?$""", text, re.MULTILINE))


def path_of(template: str) -> str:
    """Return a template's path from the working folder, or as Helm gave it if the chart is not found there.

    Helm starts the path with the chart's name, which need not be its folder's.
    """
    name, _, within_chart = template.partition("/")
    for pattern in _CHART_FILES:
        for chart_file in sorted(Path().glob(pattern)):
            path = chart_file.parent / within_chart
            if _names_chart(chart_file, name) and path.is_file():
                return path.as_posix()
    return template
