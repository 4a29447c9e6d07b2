"""Parses label selectors that are written as text, as on a command line."""

import re

from podplan.model.errors import InputError
from podplan.model.names import qualified_name
from podplan.model.selectors import Requirement, Selector
from podplan.readers.quoting import quoted

_WORD = r"[^\s,=!<>()]"
_TERM = re.compile(
    rf"""\s*(?: !\s*(?P<absent>{_WORD}+)
      | (?P<key>{_WORD}++) (?: \s*(?P<sign>==?|!=|<|>)\s*(?P<value>{_WORD}*)
                             | \s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\) )?
    )\s*(?:,(?!\s*$)|$)""",
    re.VERBOSE,
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


def _terms(text: str) -> Selector:
    found, at = [], 0
    while text[at:].strip():
        term = _TERM.match(text, at)
        if term is None:
            raise InputError(f"{quoted(text)} is not a selector: write it like app=web,tier!=db or 'zone in (a,b)'")
        at = term.end()
        if term["absent"]:
            found.append(Requirement(key=term["absent"], operator="DoesNotExist"))
        elif sign := term["sign"] or term["word"]:
            values = tuple(value.strip() for value in (term["values"] or term["value"] or "").split(","))
            found.append(Requirement(key=term["key"], operator=_OPERATORS[sign], values=values))
        else:
            found.append(Requirement(key=term["key"], operator="Exists"))
    return tuple(found)


def label_selector(text: str) -> Selector:
    """Parse a selector such as `app=web,zone in (a,b)`. Raise InputError if it is malformed."""
    selector = _terms(text)
    for term in selector:
        if qualified_name(term.key) or not term.parses:
            raise InputError(f"in the selector, {quoted(term)} has a key or value that no label can have")
    return selector
