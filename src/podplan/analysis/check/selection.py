"""Which rules run, and which findings a workload has waived."""

from collections.abc import Iterable

from podplan.analysis.check.inspection import Rule
from podplan.analysis.check.rules import RULES
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.intake.wording import nearest, quoted
from podplan.model.errors import InputError

WAIVER = "podplan.dev/waive"


def _names(lists: Iterable[str]) -> list[str]:
    return [name for text in lists for name in text.replace(",", " ").split()]


def chosen_rules(lists: Iterable[str]) -> list[Rule]:
    """Each item is rules with commas between; `-outage` leaves one out. With none named, all run. Raises InputError."""
    names = _names(lists)
    for name in (name.removeprefix("-") for name in names):
        if name not in RULES:
            raise InputError(f"there is no rule {quoted(name)}; {nearest(name, list(RULES))}")
    wanted = [name for name in names if not name.startswith("-")] or RULES
    rules = [rule for name, rule in RULES.items() if name in wanted and f"-{name}" not in names]
    if not rules:
        raise InputError("every rule is left out")
    return rules


def waived_by(plane: ControlPlane, ref: Ref) -> list[str]:
    workload = plane.store.find(*ref)
    names = _names([workload.metadata.annotations.get(WAIVER, "")]) if workload else []
    for name in names:
        if name not in RULES:
            plane.warnings.add(f"{WAIVER} names no rule with {quoted(name)}; {nearest(name, list(RULES))}", str(ref))
    return names
