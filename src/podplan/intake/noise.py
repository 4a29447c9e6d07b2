"""What comes along when output is captured or pasted: warnings, prompts, code fences, logs.

Each such line is emptied rather than removed, so that the others keep their numbers.
"""

import codecs
import re

from podplan.intake.sources import Content
from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.limits import MIB
from podplan.model.warnings import Warnings

_END_BYTES = 64 * 1024

_PROMPT = b"|".join(
    (
        rb"(?:PS |[A-Z]:\\)[^\r\n>]{0,200}>",
        rb"(?:[\w(\[~/][^\s:\"]*+(?::[^\s\"]++)? ){0,3}[^\s\"#]{0,200}[$%>]",  # `$`, `(venv) me@host:~/app$`
        rb"\[?[\w.-]++@[^\r\n\"#]{0,200}#",
        "(?:\u276f|\u279c)(?: +[\\w~.-]+(?: git:\\S+)?(?: \u2717)?)??".encode(),
    )
)
_TOOL = rb"(?:sudo +)?(?:kubectl|helm|helmfile|kustomize|oc|k|cat|type|Get-Content|yq|jq)(?:\.exe)? ++(?!:)"
# All of these start in the first column, where an object has only its own few keys.
_NOISE = [
    rb"(?:Warning|WARNING|warning|WARN)[: ]",
    rb"[IWE][0-9]{4} [0-9:.]+ ",  # klog
    rb"[a-z_]+\.go:[0-9]+: ",  # Helm 3
    rb"(?:time=\S+ )?level=(?:DEBUG|INFO|WARN)",  # Helm 4
    rb"[0-9]{4}/[0-9]{2}/[0-9]{2} [0-9:]{8} ",  # Go's log package
    rb"(?:Pulled: |Digest: sha256:|No resources found|Cluster info dumped to )",
    rb"(?:(?:%s) *+)?%s" % (_PROMPT, _TOOL),
    rb"(?:\$|EOF|\x1a|PS [^\r\n>]{0,200}>|[\w.-]{1,64}@[^\r\n]{0,200}[$%#]) *\r?$",
]
_NOISY_LINE = re.compile(rb"(?m)\n(?:%s)[^\n]*" % b"|".join(_NOISE))
_FAILURE = re.compile(
    rb"\n(?:Error from server|[Ee]rror: |Unable to connect to the server|The connection to the server)"
)
_FENCE = re.compile(rb"\n(?:```|~~~)[^\n]*")
_KIND = re.compile(rb'(?m)^[ -]*(?:apiVersion|kind):|"(?:apiVersion|kind)" *:')
_LOGS_START, _LOGS_END = b"\n==== START logs for ", b"==== END logs for "
_MARKED_LINE = b"\n" + codecs.BOM_UTF8


def without_noise(content: Content, warnings: Warnings) -> Content:
    data = content.data
    # A large file is copied only if one of its ends shows the need.
    sample = b"\n" + (data[:] if len(data) <= MIB // 4 else data[:_END_BYTES] + b"\n" + data[-_END_BYTES:])
    logs = _LOGS_END in sample or _LOGS_START in sample or (b"NodeList" in sample and data.find(_LOGS_START) >= 0)
    if not (logs or _MARKED_LINE in sample or any(sign.search(sample) for sign in (_NOISY_LINE, _FAILURE, _FENCE))):
        return content
    text = _without_logs(content) if logs else b"\n" + data[:]
    text = _NOISY_LINE.sub(b"\n", text.replace(_MARKED_LINE, b"\n"))
    text = _without_fences(text, content.name, warnings)
    if failure := _FAILURE.search(text):
        cause = "this is an error that kubectl or Helm printed, so their output is incomplete"
        raise InputError(cause, Origin(content.name, text.count(b"\n", 0, failure.start() + 1)))
    return content._replace(data=text[1:])


def _blank(text: bytes) -> bytes:
    return b"\n" * text.count(b"\n")


def _without_logs(content: Content) -> bytes:
    """`kubectl cluster-info dump` prints each container's log after its namespace's lists."""
    data, kept, at = content.data, [b"\n"], 0
    while (start := data.find(_LOGS_START, at)) >= 0:
        end = data.find(_LOGS_END, start)
        if end < 0:
            raise InputError("the dump is truncated: it ends inside this log", content.origin_at(start + 1))
        line_end = data.find(b"\n", end)
        kept += [data[at:start], _blank(data[start:end])]
        at = len(data) if line_end < 0 else line_end
    return b"".join([*kept, data[at:]])


def _without_fences(text: bytes, name: str, warnings: Warnings) -> bytes:
    pieces = _FENCE.split(text)
    if len(pieces) == 1 or not _KIND.search(text):
        return text
    kept, after_objects = [], False
    for number, piece in enumerate(pieces):
        has_objects = bool(_KIND.search(piece))
        if number:
            kept.append(b"\n---" if has_objects and after_objects else b"\n")
        if not has_objects and piece.strip():
            warnings.add("skipped the text around code fences that holds no Kubernetes object", name)
        kept.append(piece if has_objects else _blank(piece))
        after_objects |= has_objects
    return b"".join(kept)
