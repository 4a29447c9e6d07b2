"""Kubernetes' feature gates: their stages and defaults in each release, which feature_gates.txt lists."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from podplan.model.errors import InputError
from podplan.model.words import close_matches

Release = tuple[int, int]
"""A Kubernetes version's minor and patch numbers."""

_WHOLE_STAGES = {"AllAlpha": "alpha", "AllBeta": "beta"}
_BOOLEANS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


class GateSpec(NamedTuple):
    """A feature gate's state in one release."""

    stage: str
    """`alpha`, `beta`, `stable` or `deprecated`."""
    default: bool
    locked: bool


@cache
def _histories() -> dict[str, list[str]]:
    lines = Path(__file__).with_name("feature_gates.txt").read_text(encoding="utf-8").splitlines()
    return {name: changes for name, *changes in (line.split() for line in lines if not line.startswith("#"))}


def spec_of(gate: str, release: Release) -> GateSpec | None:
    """Return a gate's state in a release, or None if the release does not have the gate."""
    for change in reversed(_histories().get(gate, ())):
        since, stage, *flags = change.split(":")
        if tuple(map(int, since.split(".")[1:])) <= release:
            return None if stage == "removed" else GateSpec(stage, "on" in flags, "locked" in flags)
    return None


def is_on_by_default(gate: str, release: Release) -> bool:
    spec = spec_of(gate, release)
    return spec is not None and spec.default


def can_be_set(gate: str, release: Release) -> bool:
    """Return True if the release has the gate, and has not locked it."""
    spec = spec_of(gate, release)
    return spec is not None and not spec.locked


def parse(flags: Iterable[str]) -> dict[str, bool]:
    """Parse the values of `--feature-gates`, each of the form `A=true,B=false`."""
    settings = {}
    for pair in ",".join(flags).split(","):
        gate, _, value = (part.strip() for part in pair.partition("="))
        if value.lower() in _BOOLEANS:
            settings[gate] = _BOOLEANS[value.lower()]
        elif pair.strip():
            raise InputError(f"--feature-gates takes NAME=true or NAME=false, not {pair.strip()!r}")
    return settings


def resolve(settings: Mapping[str, bool], release: Release) -> dict[str, bool]:
    """Return the settings with AllAlpha and AllBeta expanded. Raise InputError for one that Kubernetes refuses."""
    resolved: dict[str, bool] = {}
    for gate, value in settings.items():
        if not isinstance(value, bool):
            raise InputError(f"the feature gate {gate} must be True or False, not {value!r}")
        if gate not in _WHOLE_STAGES:
            _check(gate, release, value=value)
            resolved[gate] = value
            continue
        for name in _histories():
            spec = spec_of(name, release)
            if spec and spec.stage == _WHOLE_STAGES[gate] and not spec.locked:
                resolved.setdefault(name, value)
    return resolved


def _check(gate: str, release: Release, *, value: bool) -> None:
    history = _histories().get(gate)
    if history is None:
        close = close_matches(str(gate), _histories())
        advice = f" (did you mean {close[0]}?)" if close else ""
        raise InputError(f"{gate!r} is not a feature gate of Kubernetes{advice}")
    spec = spec_of(gate, release)
    if history and spec is None:
        since = f"from {history[0].partition(':')[0]}"
        if history[-1].endswith(":removed"):
            since += f", and is gone in {history[-1].partition(':')[0]}"
        raise InputError(f"Kubernetes 1.{release[0]} has no feature gate {gate}: it exists {since}")
    if spec and spec.locked and value != spec.default:
        raise InputError(
            f"the feature gate {gate} is locked to {str(spec.default).lower()} in Kubernetes 1.{release[0]}"
        )
