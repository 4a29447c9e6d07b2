"""Recognises what a file is, once it has failed to parse: a Helm template, a table that kubectl printed and so on.

No hint quotes the file, which may hold a secret.
"""

import re

from podplan.model.errors import InputError, LimitError
from podplan.model.limits import MIB
from podplan.readers.sources import InputFile

UNRENDERED_TEMPLATE = (
    "this is an unrendered Helm template ({{ ... }}); render it first: helm template CHART | podplan place -f -"
)
USE_KUBECTL_GET = "podplan reads `kubectl get ... -o json` or `-o yaml`"

_CAUSE_BY_PATTERN = (
    (rb"^\{\{-? ?[a-z$./]", UNRENDERED_TEMPLATE),
    (rb"^LAST DEPLOYED: ", "this is the report of `helm install`; use `helm template` or `helm get manifest`"),
    (
        rb"^Name: {2,}\S+\r?\n(?:Namespace|Roles|Labels): {2,}",
        f"this is the output of `kubectl describe`; {USE_KUBECTL_GET}",
    ),
    (rb"^(?:NAMESPACE|NAME)(?:  |\t)[A-Z(%) \t/-]+\r?$", f"this is a table that kubectl printed; {USE_KUBECTL_GET}"),
    (rb"\A\s*/[/*]", "neither JSON nor YAML has comments that start with /"),
    (rb"\x1b\[[0-9;]{0,20}m", "this holds a terminal's colour codes; save the output again without colour"),
)
_UNQUOTED_TEMPLATE_ACTION = re.compile(rb"""[^#"']*?\{\{-? ?[A-Za-z$./(]""")


def with_format_hint(error: InputError, file: InputFile) -> InputError:
    """Return an error that says what the file is, if its start shows that. Otherwise return `error`."""
    if isinstance(error, LimitError):
        return error
    head = file.data[:MIB]
    for pattern, cause in _CAUSE_BY_PATTERN:
        if found := re.search(pattern, head, re.MULTILINE):
            return InputError(cause, file.origin_at(found.start()))
    # A valid manifest may hold a template as data, so an indented one counts only at the line of the error.
    if error.origin and error.origin.line:
        lines = head.split(b"\n")
        for line in (error.origin.line, error.origin.line - 1):
            if 0 < line <= len(lines) and _UNQUOTED_TEMPLATE_ACTION.match(lines[line - 1]):
                return InputError(UNRENDERED_TEMPLATE, error.origin._replace(line=line))
    return error
