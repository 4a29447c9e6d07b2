"""Naming what a file is, once it has failed to be Kubernetes objects. None of it is repeated: it may be secret."""

import re

from podplan.intake.sources import Content
from podplan.model.errors import InputError
from podplan.model.limits import MIB

TEMPLATE = "this is an unrendered Helm template ({{ ... }}); render it first: helm template CHART | podplan place -f -"
USE_GET = "podplan reads `kubectl get ... -o json` or `-o yaml`"

_SIGNS = (
    (rb"^\{\{-? ?[a-z$./]", TEMPLATE),
    (rb"^LAST DEPLOYED: ", "this is the report of `helm install`; use `helm template` or `helm get manifest`"),
    (rb"^Name: {2,}\S+\r?\n(?:Namespace|Roles|Labels): {2,}", f"this is the output of `kubectl describe`; {USE_GET}"),
    (rb"^(?:NAMESPACE|NAME)(?:  |\t)[A-Z(%) \t/-]+\r?$", f"this is a table that kubectl printed; {USE_GET}"),
    (rb"^(?:<{7}|>{7}) ", "this is a marker of an unresolved merge conflict"),
    (rb"(?i)\A\s*<(?:!doctype|html)", "this is a web page, not YAML or JSON; download the raw file"),
    (rb"\Aversion https://git-lfs", "this is a Git LFS pointer; fetch the file with `git lfs pull`"),
    (rb"\A\s*/[/*]", "neither JSON nor YAML has comments that start with /"),
    (rb"\x1b\[[0-9;]{0,20}m", "this holds a terminal's colour codes; save the output again without colour"),
)
_UNQUOTED_ACTION = re.compile(rb"""[^#"']*?\{\{-? ?[A-Za-z$./(]""")


def diagnosed(error: InputError, content: Content) -> InputError:
    """A better error, if the file's start shows a well-known sign; else the same."""
    head = content.data[:MIB]
    for pattern, cause in _SIGNS:
        if sign := re.search(pattern, head, re.MULTILINE):
            return InputError(cause, content.origin_at(sign.start()))
    # A sound manifest may hold a template as data, so an indented one counts only where the fault is.
    if error.origin and (fault := error.origin.line):
        lines = head.split(b"\n")
        for line in (fault, fault - 1):
            if 0 < line <= len(lines) and _UNQUOTED_ACTION.match(lines[line - 1]):
                return InputError(TEMPLATE, error.origin._replace(line=line))
    return error
