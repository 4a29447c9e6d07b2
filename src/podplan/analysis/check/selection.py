"""Which rules run, and which findings a workload has waived."""

from collections.abc import Iterable, Mapping

from podplan.analysis.check.context import CheckRule
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.errors import InputError
from podplan.readers.quoting import did_you_mean, quoted

WAIVER = "podplan.dev/waive"


def _names(lists: Iterable[str]) -> list[str]:
    return [name for text in lists for name in text.replace(",", " ").split()]


def chosen_rules(lists: Iterable[str], registry: Mapping[str, CheckRule]) -> list[CheckRule]:
    """Return the rules that `--rules` selects, or all if it names none. Raise InputError for an unknown name."""
    names = _names(lists)
    for name in (name.removeprefix("-") for name in names):
        if name not in registry:
            raise InputError(f"there is no rule {quoted(name)}; {did_you_mean(name, list(registry))}")
    wanted = [name for name in names if not name.startswith("-")] or registry
    rules = [rule for name, rule in registry.items() if name in wanted and f"-{name}" not in names]
    if not rules:
        raise InputError("every rule is left out")
    return rules


def waived_by(plane: ControlPlane, ref: Ref, registry: Mapping[str, CheckRule]) -> list[str]:
    """Return the rules that a workload's annotation waives, and warn of any that does not exist."""
    workload = plane.store.find(*ref)
    names = _names([workload.metadata.annotations.get(WAIVER, "")]) if workload else []
    for name in names:
        if name not in registry:
            plane.warnings.add(
                f"{WAIVER} names no rule with {quoted(name)}; {did_you_mean(name, list(registry))}", str(ref)
            )
    return names
