"""Validates names as kube-apiserver does. Each validator returns its error messages, and none for a valid name."""

import re
from collections.abc import Callable
from functools import lru_cache

NameErrors = tuple[str, ...]
NameRule = Callable[[str], NameErrors]

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(\.{_LABEL})*"
_SERVICE = "[a-z]([-a-z0-9]*[a-z0-9])?"
_NAME_PART = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_CONFIG_KEY = "[-._a-zA-Z0-9]+"
_HEADER = "[-A-Za-z0-9]+"
_ALPHANUMERIC_ENDS = "and must start and end with an alphanumeric character"
_is_subdomain = re.compile(_SUBDOMAIN).fullmatch
_is_name_part = re.compile(_NAME_PART).fullmatch


def regex_error(rule: str, pattern: str, *examples: str) -> str:
    """Word an error as apimachinery's `RegexError` does."""
    shown = " or ".join(f"'{example}', " for example in examples)
    return f"{rule} (e.g. {shown}regex used for validation is '{pattern}')"


def _length(text: str, limit: int) -> NameErrors:
    return (f"must be no more than {limit} characters",) if len(text.encode(errors="replace")) > limit else ()


def subdomain(text: str) -> NameErrors:
    """Validate an RFC 1123 subdomain, which most objects' names must be."""
    if _is_subdomain(text):
        return () if len(text) <= 253 else _length(text, 253)
    rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', "
    return (*_length(text, 253), regex_error(rule + _ALPHANUMERIC_ENDS, _SUBDOMAIN, "example.com"))


@lru_cache(maxsize=4096)
def dns_label(text: str) -> NameErrors:
    """Validate an RFC 1123 label, such as a namespace's or a container's name."""
    if _is_subdomain(text):
        if "." in text:
            return (*_length(text, 63), "must not contain dots")
        return _length(text, 63)
    rule = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', "
    return (*_length(text, 63), regex_error(rule + _ALPHANUMERIC_ENDS, _LABEL, "my-name", "123-abc"))


def service_name(text: str) -> NameErrors:
    """Validate an RFC 1035 label, which must start with a letter."""
    if re.fullmatch(_SERVICE, text):
        return _length(text, 63)
    rule = (
        "a DNS-1035 label must consist of lower case alphanumeric characters or '-', "
        "start with an alphabetic character, and end with an alphanumeric character"
    )
    return (*_length(text, 63), regex_error(rule, _SERVICE, "my-name", "abc-123"))


def path_segment(text: str) -> NameErrors:
    """Validate a name that need only fit in a URL's path, such as a Role's or a PodDisruptionBudget's."""
    if text in (".", ".."):
        return (f"may not be '{text}'",)
    return tuple(f"may not contain '{character}'" for character in "/%" if character in text)


@lru_cache(maxsize=4096)
def qualified_name(text: str) -> NameErrors:
    """Validate a label's key: `name` or `example.com/name`."""
    rule = f"must consist of alphanumeric characters, '-', '_' or '.', {_ALPHANUMERIC_ENDS}"
    syntax = regex_error(rule, _NAME_PART, "MyName", "my.name", "123-abc")
    *prefixes, name = text.split("/")
    if len(prefixes) > 1:
        return (f"a qualified name {syntax} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')",)
    errors = []
    if prefixes == [""]:
        errors.append("prefix part must be non-empty")
    elif prefixes:
        errors += [f"prefix part {error}" for error in subdomain(prefixes[0])]
    if not name:
        errors.append("name part must be non-empty")
    errors += [f"name part {error}" for error in _length(name, 63)]
    if not _is_name_part(name):
        errors.append(f"name part {syntax}")
    return tuple(errors)


@lru_cache(maxsize=4096)
def label_value(text: str) -> NameErrors:
    if not text or _is_name_part(text):
        return _length(text, 63)
    rule = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', "
    syntax = regex_error(rule + _ALPHANUMERIC_ENDS, f"({_NAME_PART})?", "MyValue", "my_value", "12345")
    return (*_length(text, 63), syntax)


def config_key(text: str) -> NameErrors:
    """Validate a key of a ConfigMap or a Secret."""
    if re.fullmatch(_CONFIG_KEY, text):
        return _length(text, 253)
    rule = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'"
    return (*_length(text, 253), regex_error(rule, _CONFIG_KEY, "key.name", "KEY_NAME", "key-name"))


def header_name(text: str) -> NameErrors:
    if re.fullmatch(_HEADER, text):
        return ()
    return (
        regex_error("a valid HTTP header must consist of alphanumeric characters or '-'", _HEADER, "X-Header-Name"),
    )


def port_name(text: str) -> NameErrors:
    """Validate an IANA service name, which a named port must be."""
    rules = {
        "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)": re.fullmatch("[-a-z0-9]+", text),
        "must contain at least one letter (a-z)": re.search("[a-z]", text),
        "must not contain consecutive hyphens": "--" not in text,
        "must not begin or end with a hyphen": text == text.strip("-"),
    }
    return _length(text, 15) + tuple(rule for rule, holds in rules.items() if not holds)


def port(number_or_name: int | str) -> NameErrors:
    if isinstance(number_or_name, str):
        return port_name(number_or_name)
    return between(number_or_name, 1, 65535)


def is_number(text: str) -> bool:
    """Return True if the text is a whole number of at most 18 digits, which always fits in 64 bits."""
    return text.isascii() and text.isdecimal() and len(text) < 19


def between(number: int, low: int, high: int) -> NameErrors:
    return () if low <= number <= high else (f"must be between {low} and {high}, inclusive",)
