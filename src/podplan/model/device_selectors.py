"""Evaluates the CEL expressions that select devices, with Kubernetes' `quantity` and `semver` libraries.

A quantity or a version is a map with one entry, whose key says which it is. Equal values are equal maps.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from podplan.model.devices import Amount, Device, DeviceAttribute
from podplan.model.errors import InputError, PodplanError
from podplan.model.quantities import nanos

_Tagged = dict[str, str]

_QUANTITY, _SEMVER = "<quantity>", "<semver>"
_NANO = 10**9
_NUMBER = "(0|[1-9][0-9]*)"
_VERSION = re.compile(rf"({_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-([0-9A-Za-z.-]+))?)(?:\+[0-9A-Za-z.-]+)?")
_LOOSE_VERSION = re.compile(r"v?([0-9]+)(?:\.([0-9]+)(?:\.([0-9]+)([-+].*)?)?)?")
_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_POSSIBLE_DOMAIN = re.compile(r"""["']([\w.-]+)["']|(?:attributes|capacity)\s*\.\??(\w+)""")
_MAP = r"device\s*\.\s*(?:attributes|capacity)\b"
_MAP_AS_A_WHOLE = re.compile(rf"{_STRING}|(?:\bin\s+|\bsize\s*\(\s*)({_MAP})(?!\s*[.\[])|({_MAP})(?=\s*\.\s*\w+\s*\()")
_ONE_FIELD = re.compile(
    rf"{_STRING}|device\.(?:driver\b|(?:attributes|capacity)\[(?:{_STRING})\]\.\??(\w+)\b(?!\s*\())"
)
_MISSING_KEY = re.compile(r'Key not found in map : "(.*)"')
_ORDERING_OF_TAGGED = re.compile(r"'_[<>]=?_' applied to .*map\(string, string\)")
_MAX_CACHED_SELECTORS = 1024
_MAX_CACHED_VERDICTS = 4096


class SelectorError(Exception):
    """A selector failed on a device, as when it reads an attribute that the device lacks."""


def _quantity(text: Any) -> _Tagged:
    return {_QUANTITY: str(nanos(text))}


def _nanos(value: _Tagged | int) -> int:
    return value * _NANO if isinstance(value, int) else int(_untag(value, _QUANTITY))


def _add(left: _Tagged, right: _Tagged | int) -> _Tagged:
    return {_QUANTITY: str(_nanos(left) + _nanos(right))}


def _subtract(left: _Tagged, right: _Tagged | int) -> _Tagged:
    return {_QUANTITY: str(_nanos(left) - _nanos(right))}


def _semver(text: str, normalize: bool = False) -> _Tagged:
    if normalize and (loose := _LOOSE_VERSION.fullmatch(text)):
        text = ".".join(str(int(part or 0)) for part in loose.groups()[:3]) + (loose[4] or "")
    parts = _VERSION.fullmatch(text)
    if parts is None:
        raise ValueError(f"{text!r} is not a semantic version")
    return {_SEMVER: parts[1]}


def _untag(value: Any, tag: str) -> str:
    if not isinstance(value, dict) or tag not in value:
        raise ValueError("no such overload")
    return str(value[tag])


def _precedence(version: _Tagged) -> tuple[Any, ...]:
    """Return a sort key that starts with the major, minor and patch numbers. A release follows its pre-releases."""
    release, _, label = _untag(version, _SEMVER).partition("-")
    identifiers = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in label.split(".")]
    return *map(int, release.split(".")), not label, identifiers


def _compare(left: _Tagged, right: _Tagged) -> int:
    if isinstance(left, dict) and _SEMVER in left:
        return (_precedence(left) > _precedence(right)) - (_precedence(left) < _precedence(right))
    return _sign(int(_untag(left, _QUANTITY)) - int(_untag(right, _QUANTITY)))


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)


def _as_integer(value: _Tagged) -> int:
    whole, fraction = divmod(_nanos(value), _NANO)
    if fraction:
        raise ValueError("cannot convert value to integer")
    return whole


def _parses(parse: Callable[..., _Tagged], *arguments: Any) -> bool:
    try:
        parse(*arguments)
    except ValueError:
        return False
    return True


@cache
def _environment() -> Any:
    try:
        from cel_expr_python import cel  # type: ignore[import-untyped]
        from cel_expr_python.ext import ext_bindings, ext_lists, ext_optional, ext_strings  # type: ignore[import-untyped]
    except ImportError:
        raise PodplanError("a device selector needs the devices extra: pip install 'cel-expr-python>=0.1.4'") from None

    text, flag, integer = cel.Type.STRING, cel.Type.BOOL, cel.Type.INT
    value = cel.Type.Map(text, text)
    # Each is a name, the parameters, the result and the implementation.
    functions: list[tuple[str, list[Any], Any, Callable[..., Any]]] = [
        ("quantity", [text], value, _quantity),
        ("isQuantity", [text], flag, lambda given: _parses(_quantity, given)),
        ("sign", [value], integer, lambda given: _sign(_nanos(given))),
        ("semver", [text], value, _semver),
        ("semver", [text, flag], value, _semver),
        ("isSemver", [text], flag, lambda given: _parses(_semver, given)),
        ("isSemver", [text, flag], flag, lambda given, normalize: _parses(_semver, given, normalize)),
    ]
    methods: list[tuple[str, list[Any], Any, Callable[..., Any]]] = [
        ("compareTo", [value, value], integer, _compare),
        ("isGreaterThan", [value, value], flag, lambda left, right: _compare(left, right) > 0),
        ("isLessThan", [value, value], flag, lambda left, right: _compare(left, right) < 0),
        *(("add", [value, other], value, _add) for other in (value, integer)),
        *(("sub", [value, other], value, _subtract) for other in (value, integer)),
        ("sign", [value], integer, lambda given: _sign(_nanos(given))),
        ("isInteger", [value], flag, lambda given: _nanos(given) % _NANO == 0),
        ("asInteger", [value], integer, _as_integer),
        ("asApproximateFloat", [value], cel.Type.DOUBLE, lambda given: _nanos(given) / _NANO),
        ("major", [value], integer, lambda given: _precedence(given)[0]),
        ("minor", [value], integer, lambda given: _precedence(given)[1]),
        ("patch", [value], integer, lambda given: _precedence(given)[2]),
    ]
    overloads: dict[str, list[Any]] = {}
    for is_member, table in ((False, functions), (True, methods)):
        for name, parameters, result, implementation in table:
            declared = overloads.setdefault(name, [])
            declared.append(cel.Overload(f"{name}_{len(declared)}", result, parameters, is_member, implementation))
    device = cel.Type.Map(text, cel.Type.DYN)
    return cel.NewEnv(
        variables={"device": device, "exact_device": device},
        extensions=[
            ext_bindings.ExtBindings(),
            ext_lists.ExtLists(),
            ext_optional.ExtOptional(),
            ext_strings.ExtStrings(),
        ],
        functions=[cel.FunctionDecl(name, declared) for name, declared in overloads.items()],
    )


def _use_exact_map(found: re.Match[str]) -> str:
    whole_map = found[1] or found[2]
    return found[0].replace(whole_map, f"exact_{whole_map}") if whole_map else found[0]


@lru_cache(_MAX_CACHED_SELECTORS)
def _compile(expression: str) -> tuple[Any, dict[str, Any]]:
    """Return the program, and an empty map for each domain that it might look up.

    In Kubernetes an unknown domain is an empty map, though `in`, `size` and the macros do not see it. Those get
    `exact_device`, which has only the domains that the device has.
    """
    try:
        program = _environment().compile(_MAP_AS_A_WHOLE.sub(_use_exact_map, expression))
    except (RuntimeError, TypeError) as error:
        cause = re.sub(r"^.*?<input>:\S+ ", "", str(error).partition("\n")[0])
        if _ORDERING_OF_TAGGED.search(cause):
            cause = "quantities and versions have no < or >: use compareTo, isGreaterThan or isLessThan"
        raise InputError(f"podplan cannot compile the device selector `{expression}`: {cause}") from None
    return program, {quoted or bare: {} for quoted, bare in _POSSIBLE_DOMAIN.findall(expression)}


def _attribute_value(attribute: DeviceAttribute) -> Any:
    if attribute.version is not None:
        return _semver(attribute.version)
    if attribute.string is not None:
        return attribute.string
    return attribute.boolean if attribute.integer is None else attribute.integer


def _by_domain(driver: str, values: dict[str, Any]) -> dict[str, dict[str, Any]]:
    domains: dict[str, dict[str, Any]] = {}
    for name, value in values.items():
        domain, _, identifier = name.rpartition("/")
        domains.setdefault(domain or driver, {})[identifier] = value
    return domains


@lru_cache(_MAX_CACHED_SELECTORS)
def _fields_read(expression: str) -> tuple[str, ...] | None:
    """Return the attributes and capacities that a selector names, or None if it might read others too."""
    if "device" in _ONE_FIELD.sub("", expression):
        return None
    return tuple(filter(None, _ONE_FIELD.findall(expression)))


def values_read(expression: str, device: Device) -> list[str]:
    """Return the device's attributes and capacities that a selector names, each as `memory: 40Gi`."""
    read = _fields_read(expression) or ()
    values = {name: str(amount.value) for name, amount in device.capacities.items()}
    for name, attribute in device.attributes.items():
        values[name] = f"semver('{attribute}')" if attribute.version else str(attribute)  # it equals no string
    return [f"{name}: {value}" for name, value in values.items() if name.rpartition("/")[2] in read]


def matches(expression: str, driver: str, device: Device) -> bool:
    """Return True if a selector selects a device. Raise SelectorError, with cel-go's words, if it fails.

    Devices that differ only in what it does not read, such as a serial number, share one evaluation.
    """
    read = _fields_read(expression)
    attributes = tuple([each for each in device.attributes.items() if read is None or each[0].endswith(read)])
    capacity = tuple([each for each in device.capacities.items() if read is None or each[0].endswith(read)])
    return _evaluate(expression, driver, attributes, capacity, device.allow_multiple_allocations)


@lru_cache(_MAX_CACHED_VERDICTS)
def _evaluate(
    expression: str,
    driver: str,
    attributes: tuple[tuple[str, DeviceAttribute], ...],
    capacity: tuple[tuple[str, Amount], ...],
    is_shareable: bool,
) -> bool:
    program, empty_domains = _compile(expression)
    try:
        exact = {
            "attributes": _by_domain(driver, {name: _attribute_value(each) for name, each in attributes}),
            "capacity": _by_domain(driver, {name: _quantity(each.value) for name, each in capacity}),
        }
    except ValueError as error:
        raise SelectorError(str(error)) from None
    filled = {field: {driver: {}, **empty_domains, **domains} for field, domains in exact.items()}
    device = {"driver": driver, "allowMultipleAllocations": is_shareable, **filled}
    try:
        result = program.eval(data={"device": device, "exact_device": exact})
    except RuntimeError as error:  # such as for too many iterations
        raise InputError(f"podplan cannot evaluate the device selector `{expression}`: {error}") from None
    value = result.value()
    if isinstance(value, bool):
        return value
    if result.type().name() != "ERROR":
        raise SelectorError(f"CEL result of type {result.type().name().lower()} could not be converted to bool")
    if key := _MISSING_KEY.search(value):
        raise SelectorError(f"no such key: {key[1]}")
    raise SelectorError("no such overload" if "overload" in value else value.partition(": ")[2])
