"""The syntax of names. Each function returns what is wrong with one, and nothing if it is sound."""

import re
from collections.abc import Callable
from functools import lru_cache

Complaints = tuple[str, ...]
NameRule = Callable[[str], Complaints]

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_SERVICE = "[a-z]([-a-z0-9]*[a-z0-9])?"
_NAME_PART = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ALPHANUMERIC_ENDS = "and must start and end with an alphanumeric character"
_is_subdomain = re.compile(_SUBDOMAIN).fullmatch
_is_name_part = re.compile(_NAME_PART).fullmatch


def pattern_complaint(rule: str, pattern: str, *examples: str) -> str:
    shown = " or ".join(f"'{example}', " for example in examples)
    return f"{rule} (e.g. {shown}regex used for validation is '{pattern}')"


def _length(text: str, most: int) -> Complaints:
    return (f"must be no more than {most} characters",) if len(text.encode(errors="replace")) > most else ()


def subdomain(text: str) -> Complaints:
    if _is_subdomain(text):
        return () if len(text) <= 253 else _length(text, 253)
    rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', "
    return (*_length(text, 253), pattern_complaint(rule + _ALPHANUMERIC_ENDS, _SUBDOMAIN, "example.com"))


@lru_cache(maxsize=4096)
def dns_label(text: str) -> Complaints:
    if _is_subdomain(text):
        return _length(text, 63) + (("must not contain dots",) if "." in text else ())
    rule = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', "
    return (*_length(text, 63), pattern_complaint(rule + _ALPHANUMERIC_ENDS, _LABEL, "my-name", "123-abc"))


def service_name(text: str) -> Complaints:
    if re.fullmatch(_SERVICE, text):
        return _length(text, 63)
    rule = (
        "a DNS-1035 label must consist of lower case alphanumeric characters or '-', "
        "start with an alphabetic character, and end with an alphanumeric character"
    )
    return (*_length(text, 63), pattern_complaint(rule, _SERVICE, "my-name", "abc-123"))


def path_segment(text: str) -> Complaints:
    """All that is asked of the names of roles, budgets and a few other kinds."""
    if text in (".", ".."):
        return (f"may not be '{text}'",)
    return tuple(f"may not contain '{character}'" for character in "/%" if character in text)


@lru_cache(maxsize=4096)
def qualified_name(text: str) -> Complaints:
    """A label's key: `name` or `example.com/name`."""
    rule = f"must consist of alphanumeric characters, '-', '_' or '.', {_ALPHANUMERIC_ENDS}"
    syntax = pattern_complaint(rule, _NAME_PART, "MyName", "my.name", "123-abc")
    *prefixes, name = text.split("/")
    if len(prefixes) > 1:
        return (f"a qualified name {syntax} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')",)
    empty = ("must be non-empty",)
    of_prefix = [complaint for prefix in prefixes for complaint in (subdomain(prefix) if prefix else empty)]
    of_name = (_length(name, 63) if name else empty) + (() if _is_name_part(name) else (syntax,))
    return (*(f"prefix part {c}" for c in of_prefix), *(f"name part {c}" for c in of_name))


@lru_cache(maxsize=4096)
def label_value(text: str) -> Complaints:
    if not text or _is_name_part(text):
        return _length(text, 63)
    rule = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', "
    syntax = pattern_complaint(rule + _ALPHANUMERIC_ENDS, f"({_NAME_PART})?", "MyValue", "my_value", "12345")
    return (*_length(text, 63), syntax)


def port_name(text: str) -> Complaints:
    rules = {
        "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)": re.fullmatch("[-a-z0-9]+", text),
        "must contain at least one letter (a-z)": re.search("[a-z]", text),
        "must not contain consecutive hyphens": "--" not in text,
        "must not begin or end with a hyphen": text == text.strip("-"),
    }
    return _length(text, 15) + tuple(rule for rule, holds in rules.items() if not holds)


def port(number_or_name: int | str) -> Complaints:
    if isinstance(number_or_name, str):
        return port_name(number_or_name)
    return between(number_or_name, 1, 65535)


def is_number(text: str) -> bool:
    """Whether a name's ending, a label or an annotation is a whole number that fits in 64 bits."""
    return text.isascii() and text.isdecimal() and len(text) < 19


def between(number: int, least: int, most: int) -> Complaints:
    return () if least <= number <= most else (f"must be between {least} and {most}, inclusive",)
