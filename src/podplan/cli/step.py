"""The `podplan step` command."""

import os
import sys
from pathlib import Path

import click

from podplan.cli import output
from podplan.sandbox import kubeconfig
from podplan.sandbox.client import Sandbox


@click.command("step", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.option("--kubeconfig", "path", type=click.Path(path_type=Path), metavar="PATH",
              help="The one that `podplan serve` wrote. Default: $KUBECONFIG, else the usual sandbox's.")  # fmt: skip
@click.argument("words", metavar="STEP", nargs=-1, required=True, type=click.UNPROCESSED)
def command(path: Path | None, words: tuple[str, ...]) -> None:
    """Run one step on a running sandbox.

    \b
    Examples:
      podplan step wait 5m
      podplan step fail node worker2
      podplan step 'drain worker --ignore-daemonsets'
    """
    if any(word.partition("=")[0] == "--kubeconfig" for word in " ".join(words).partition(" -- ")[0].split()):
        raise click.UsageError("put --kubeconfig before the step")  # a step would pass over it, and run elsewhere
    exported = os.environ.get("KUBECONFIG", "").split(os.pathsep)[0]
    sandbox = Sandbox(path or (Path(exported) if exported else kubeconfig.default_path()))
    outcome = sandbox.step(words[0] if len(words) == 1 else words)
    for line in outcome.output:
        output.say(line, err=not outcome.ok)
    sys.exit(0 if outcome.ok else 1)
