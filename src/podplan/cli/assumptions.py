"""The options that say what to assume of a production cluster."""

import textwrap
from dataclasses import dataclass

import click
from msgspec.structs import replace

from podplan.model.view import AssumptionName, Assumptions

_NAMES = [assumption.value for assumption in AssumptionName]
_LISTED_NAMES = textwrap.fill(", ".join(_NAMES), 48, break_on_hyphens=False)  # click would break a name at a hyphen

OPTIONS = (
    click.option("--grow", multiple=True, metavar="POOL[=MAX]",
                 help="Let an autoscaler add nodes to a pool. Repeats. Default: where the dump shows one."),
    click.option("--grow-delay", default="", metavar="TIME", help="How long a new node takes. Default: 2m."),
    click.option("--pool-label", default="", metavar="KEY", help="The label that names a node's pool."),
    click.option("--extended-resource-toleration", is_flag=True,
                 help="Run that admission plugin. Default: on EKS, GKE and AKS."),
    click.option("--without", multiple=True, type=click.Choice(_NAMES), metavar="ASSUMPTION",
                 help=f"\b\nDrop an assumption. Repeats. One of:\n{_LISTED_NAMES}"),
)  # fmt: skip


def _pool(text: str) -> tuple[str, int | None]:
    """Parse a value of --grow."""
    name, equals, most = text.partition("=")
    if equals and not (most.isascii() and most.isdecimal() and len(most) < 10):
        raise click.BadParameter(f"{text!r} is not POOL or POOL=MAX, such as general=20", param_hint="--grow")
    return name, int(most) if equals else None


@dataclass(frozen=True)
class Assuming:
    """The values of these options."""

    grow: tuple[str, ...]
    grow_delay: str
    pool_label: str
    extended_resource_toleration: bool
    without: tuple[str, ...]

    def over(self, assumptions: Assumptions) -> Assumptions:
        """Return a command's own assumptions, changed by these options."""
        if self.grow_delay:
            from podplan.steps.parsing.flags import duration

            assumptions = replace(assumptions, grow_seconds=duration(self.grow_delay))
        return replace(
            assumptions,
            grow=tuple(map(_pool, self.grow)),
            pool_label=self.pool_label,
            extended_resource_toleration=self.extended_resource_toleration,
            without=frozenset(map(AssumptionName, self.without)),
        )
