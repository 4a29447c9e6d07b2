"""Reduces a descheduler's policy to what a snapshot may hold."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from podplan.autoscaling.descheduler.policy import ARGS_TYPES, PolicySpec
from podplan.model.errors import InputError
from podplan.readers.yaml import parse_value

_HIDDEN = "redacted-" + "0" * 16
_FREE_KEYS = ("matchLabels", "thresholds", "targetThresholds")
"""The maps whose keys the user chooses. They are kept whole."""
# Of the plugins that podplan does not model. They are kept so that a fix, which rewrites the policy, loses nothing.
_OTHER_KEYS = (
    "maxPodLifeTimeSeconds states includingInitContainers includingEphemeralContainers podRestartThreshold "
    "minPodLifetimeSeconds reasons exitCodes source metricsServer disabled"
)


def _field_names(described: inspect.Type) -> Iterator[str]:
    if isinstance(described, inspect.UnionType):
        for member in described.types:
            yield from _field_names(member)
    elif isinstance(described, inspect.VarTupleType):
        yield from _field_names(described.item_type)
    elif isinstance(described, inspect.StructType):
        for field in described.fields:
            yield field.encode_name
            yield from _field_names(field.type)


def _only(value: Any, keys: set[str]) -> Any:
    """Hide the value of every key, at any depth, that is not one of these."""
    if isinstance(value, list):
        return [_only(item, keys) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {key: _only(item, keys) if key in keys else _HIDDEN for key, item in value.items()}
    return kept | {key: value[key] for key in _FREE_KEYS if key in value}


def reduced_policy(text: str) -> str:
    """Return a policy as JSON, with no comments, and with the value of each key that podplan does not know hidden.

    Those include the address and the queries of Prometheus.
    """
    try:
        document = parse_value(text)
    except InputError:
        document = None
    types = inspect.multi_type_info([PolicySpec, *ARGS_TYPES.values()])
    keys = {*_OTHER_KEYS.split(), *(name for described in types for name in _field_names(described))}
    return msgspec.json.encode(_only(document, keys) if isinstance(document, dict) else {}).decode()
