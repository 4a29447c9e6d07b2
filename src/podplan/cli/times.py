"""Options that take a length of time."""

import click

from podplan.model.errors import InputError
from podplan.steps.parsing.flags import duration


def seconds(ctx: click.Context, param: click.Parameter, value: str | None) -> float | None:
    """Convert an option's value, such as `5m`, to seconds."""
    try:
        return None if value is None else duration(value)
    except InputError as error:
        raise click.BadParameter(error.cause) from None


with_startup_time = click.option(
    "--startup-time", metavar="TIME", callback=seconds, help="How long a new pod takes to be ready."
)
