"""Naming what a file is, once it has failed to be Kubernetes objects. None of it is repeated: it may be secret."""

import re

from podplan.intake.sources import Content
from podplan.model.errors import InputError
from podplan.model.limits import MIB

TEMPLATE = "this is an unrendered Helm template ({{ ... }}); render it first: helm template CHART | podplan place -f -"
_GET = "podplan reads `kubectl get ... -o json` or `-o yaml`"

_SIGNS = (
    (rb"^[ \t]*\{\{|^[^#\n\"']*[:-] +\{\{|^[^#\n]*\{\{-? *(?:\.Values|\.Release|\.Chart|include )", TEMPLATE),
    (rb"^LAST DEPLOYED: ", "this is the report of `helm install`; use `helm template` or `helm get manifest`"),
    (rb"^Name: {2,}\S+\r?\n(?:Namespace|Roles|Labels): {2,}", f"this is the output of `kubectl describe`; {_GET}"),
    (rb"^(?:NAMESPACE|NAME)(?: {2,}|\t)[A-Z][A-Z(%) \t/-]*\r?$", f"this is a table that kubectl printed; {_GET}"),
    (
        rb"^(?:Error from server|[Ee]rror: |Unable to connect to the server|The connection to the server)",
        "this is an error that kubectl or Helm printed, so the output is incomplete; mend that and run it again",
    ),
    (rb"^(?:<{7}|>{7}) ", "this is a marker of an unresolved merge conflict"),
    (rb"(?i)\A\s*<(?:!doctype|html)", "this is a web page, not YAML or JSON; download the raw file"),
    (rb"\Aversion https://git-lfs", "this is a Git LFS pointer; fetch the file with `git lfs pull`"),
    (rb"\x1b\[[0-9;]*m", "this holds a terminal's colour codes; save the output again without colour"),
)


def diagnosed(error: InputError, content: Content) -> InputError:
    """A better error, if the file shows a well-known sign near the fault; else the same."""
    line = error.origin.line if error.origin else None
    ends = [0] if len(content.data) <= MIB else [0, len(content.data) - MIB]
    for pattern, cause in _SIGNS:
        for start in ends:
            for sign in re.finditer(pattern, content.data[start : start + MIB], re.MULTILINE):
                # A sound manifest may hold a template as data, far from its fault.
                origin = content.origin_at(start + sign.start())
                if cause != TEMPLATE or line is None or origin.line is None or abs(origin.line - line) <= 1:
                    return InputError(cause, origin)
    return error
