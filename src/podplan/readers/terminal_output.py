"""Removes what comes along when output is captured or pasted: warnings, prompts, code fences and logs.

Each such line is emptied rather than removed, so that the others keep their numbers.
"""

import codecs
import re

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.limits import MIB
from podplan.model.warnings import Warnings
from podplan.readers.sources import InputFile

_SAMPLE_BYTES = 64 * 1024

_PROMPT = b"|".join(
    (
        rb"(?:PS |[A-Z]:\\)[^\r\n>]{0,200}>",
        rb"(?:[\w(\[~/][^\s:\"]*+(?::[^\s\"]++)? ){0,3}[^\s\"#]{0,200}[$%>]",  # `$`, `(venv) me@host:~/app$`
        rb"\[?[\w.-]++@[^\r\n\"#]{0,200}#",
        "(?:\u276f|\u279c)(?: +[\\w~.-]+(?: git:\\S+)?(?: \u2717)?)??".encode(),
    )
)
_COMMAND = rb"(?:sudo +)?(?:kubectl|helm|helmfile|kustomize|oc|k|cat|type|Get-Content|yq|jq)(?:\.exe)? ++(?!:)"
# All of these start in the first column, where an object has only its own few keys.
_TERMINAL_LINES = [
    rb"(?:Warning|WARNING|warning|WARN)[: ]",
    rb"[IWE][0-9]{4} [0-9:.]+ ",  # klog
    rb"[a-z_]+\.go:[0-9]+: ",  # Helm 3
    rb"(?:time=\S+ )?level=(?:DEBUG|INFO|WARN)",  # Helm 4
    rb"[0-9]{4}/[0-9]{2}/[0-9]{2} [0-9:]{8} ",  # Go's log package
    rb"(?:Pulled: |Digest: sha256:|No resources found|Cluster info dumped to )",
    rb"(?:(?:%s) *+)?%s" % (_PROMPT, _COMMAND),
    rb"(?:\$|EOF|\x1a|PS [^\r\n>]{0,200}>|[\w.-]{1,64}@[^\r\n]{0,200}[$%#]) *\r?$",
]
_TERMINAL_LINE = re.compile(rb"(?m)\n(?:%s)[^\n]*" % b"|".join(_TERMINAL_LINES))
_ERROR_LINE = re.compile(
    rb"\n(?:Error from server|[Ee]rror: |Unable to connect to the server|The connection to the server)"
)
_FENCE = re.compile(rb"\n(?:```|~~~)[^\n]*")
_TYPE_FIELD = re.compile(rb'(?m)^[ -]*(?:apiVersion|kind):|"(?:apiVersion|kind)" *:')
_LOGS_START, _LOGS_END = b"\n==== START logs for ", b"==== END logs for "
_LINE_WITH_BOM = b"\n" + codecs.BOM_UTF8  # where files were concatenated


def strip_terminal_output(file: InputFile, warnings: Warnings) -> InputFile:
    """Return the file without such lines. Raises InputError if it holds an error that kubectl or Helm printed."""
    data = file.data
    # Only the two ends of a large file are searched, so that a clean dump is not copied.
    is_large = len(data) > MIB // 4
    sample = b"\n".join([b"", data[:_SAMPLE_BYTES], data[-_SAMPLE_BYTES:]] if is_large else [b"", data[:]])
    has_logs = _LOGS_END in sample or _LOGS_START in sample or (b"NodeList" in sample and data.find(_LOGS_START) >= 0)
    has_lines = any(pattern.search(sample) for pattern in (_TERMINAL_LINE, _ERROR_LINE, _FENCE))
    if not (has_logs or has_lines or _LINE_WITH_BOM in sample):
        return file
    text = _without_logs(file) if has_logs else b"\n" + data[:]  # each pattern starts with a line break
    text = _TERMINAL_LINE.sub(b"\n", text.replace(_LINE_WITH_BOM, b"\n"))
    text = _without_fences(text, file.name, warnings)
    if failure := _ERROR_LINE.search(text):
        cause = "this is an error that kubectl or Helm printed, so their output is incomplete"
        raise InputError(cause, Origin(file.name, text.count(b"\n", 0, failure.start() + 1)))
    return file._replace(data=text[1:])


def _blank_lines(text: bytes) -> bytes:
    return b"\n" * text.count(b"\n")


def _without_logs(file: InputFile) -> bytes:
    """Return the text without the container logs that `kubectl cluster-info dump` prints between its lists."""
    data, kept, at = file.data, [b"\n"], 0
    while (start := data.find(_LOGS_START, at)) >= 0:
        end = data.find(_LOGS_END, start)
        if end < 0:
            raise InputError("the dump is truncated: it ends inside this log", file.origin_at(start + 1))
        line_end = data.find(b"\n", end)
        kept += [data[at:start], _blank_lines(data[start:end])]
        at = len(data) if line_end < 0 else line_end
    return b"".join([*kept, data[at:]])


def _without_fences(text: bytes, name: str, warnings: Warnings) -> bytes:
    """Return the text without Markdown code fences, and without the prose around them."""
    pieces = _FENCE.split(text)
    if len(pieces) == 1 or not _TYPE_FIELD.search(text):
        return text
    kept, after_objects = [], False
    for number, piece in enumerate(pieces):
        has_objects = bool(_TYPE_FIELD.search(piece))
        if number:
            kept.append(b"\n---" if has_objects and after_objects else b"\n")
        if not has_objects and piece.strip():
            warnings.add("skipped the text around code fences that holds no Kubernetes object", name)
        kept.append(piece if has_objects else _blank_lines(piece))
        after_objects |= has_objects
    return b"".join(kept)
