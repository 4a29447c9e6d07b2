"""The `podplan serve` command."""

import gc
import math
import os
import shlex
import signal
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import click

from podplan.cli import output
from podplan.cli.inputs import Inputs, with_inputs
from podplan.cluster.plane import ControlPlane
from podplan.model.errors import PluginError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import Assumptions
from podplan.model.warnings import Warnings
from podplan.readers import node_groups
from podplan.readers.dumps import read_dump
from podplan.readers.saving import OutputFile, is_podplan_dump
from podplan.sandbox import kubeconfig
from podplan.steps.parsing.flags import duration

_MAX_SPEED = 10_000
_FILE = click.Path(path_type=Path, readable=False)


def _is_among(path: Path, names: Sequence[str]) -> bool:
    return any(os.path.realpath(name) == str(path) for name in names)


def _may_save_over(inputs: Inputs, path: Path) -> bool:
    """Return True for a dump that podplan wrote or -c named. Manifests and node groups are the user's own work."""
    if is_podplan_dump(path):
        return True
    if not _is_among(path, inputs.dumps) or _is_among(path, inputs.files):
        return False
    return not any(node_groups.is_node_group(obj.api_version, obj.kind) for obj in read_dump([path], Warnings()))


def _warning_printer(plane: ControlPlane) -> Callable[..., None]:
    """Return a function that prints those of the cluster's warnings that it has not printed yet."""
    printed: set[str] = set()

    def print_new(*_: object) -> None:
        for warning in plane.warnings.grouped():
            if warning.message not in printed:
                printed.add(warning.message)
                output.print_notice("warning", str(warning))

    return print_new


def _stop_on_signals(stop: Callable[[], None]) -> None:
    """Install handlers that stay after the server ends, so that a second Ctrl-C does not cost the saved state."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if os.name == "posix" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        numbers.append(signal.SIGHUP)
    for number in numbers:
        signal.signal(number, lambda *_: stop())


def _export(path: Path) -> str:
    """Return the shell command that points kubectl at this kubeconfig."""
    if os.name == "nt":
        return "$env:KUBECONFIG = '{}'".format(str(path).replace("'", "''"))
    return f"export KUBECONFIG={shlex.quote(str(path))}"


@click.command("serve")
@with_inputs
@click.option("--port", type=click.IntRange(0, 65535), metavar="N",
              help=f"On 127.0.0.1; 0 takes any. Default: {kubeconfig.DEFAULT_PORT} if it is free.")  # fmt: skip
@click.option("--write-kubeconfig", "config", type=_FILE, metavar="PATH",
              help="Where to write the sandbox's own kubeconfig. Default: under ~/.cache/podplan.")  # fmt: skip
@click.option("--speed", type=click.FloatRange(0, _MAX_SPEED), default=1, metavar="N",
              help="Seconds on the cluster's clock to each real one. 0 stops it.")  # fmt: skip
@click.option("--startup-time", metavar="TIME", help="How long a new pod takes to be ready.")
@click.option("--job-time", metavar="TIME", help="How long a Job's pods run before they succeed. Default: for ever.")
@click.option("--use-grace-periods", is_flag=True, help="Deleted pods take their whole grace period to stop.")
@click.option("--save", type=_FILE, metavar="FILE", help="On exit, write the state as a dump that -c reads.")
def command(
    inputs: Inputs,
    *,
    port: int | None,
    config: Path | None,
    speed: float,
    startup_time: str | None,
    job_time: str | None,
    use_grace_periods: bool,
    save: Path | None,
) -> None:
    """Run a sandbox cluster for kubectl, Helm and a browser.

    \b
    Examples:
      podplan serve
      podplan serve -c dump.json --speed 0
      podplan serve -f app.yaml --save state.json
    """
    from podplan.sandbox import saving, server

    if math.isnan(speed):
        raise click.BadParameter("it must be a number", param_hint="--speed")
    assumptions = Assumptions(
        startup_seconds=duration(startup_time or "0s"),
        use_grace_periods=use_grace_periods,
        job_seconds=duration(job_time) if job_time else None,
    )
    state_file = OutputFile(save, partial(_may_save_over, inputs)) if save else None
    failure = None
    with server.listen(port) as listener:
        path = (config or kubeconfig.default_path(listener.getsockname()[1])).absolute()
        kubeconfig.prepare(path)
        plane = inputs.open(assumptions, server.present())
        session = server.start_session(plane, speed, inputs.manifests(plane), inputs.namespace)
        running = server.Server(session, listener)
        print_warnings = _warning_printer(plane)
        print_warnings()
        session.subscribe(print_warnings)
        _stop_on_signals(running.stop)
        gc.freeze()
        gc.set_threshold(700, 10, 10)  # Python's own: at the command line's, a long run would pile up dead forks
        with running.published(path):
            sizes = f"{plane.store.count(Node):,} nodes, {plane.store.count(Pod):,} pods"
            output.say(f"Sandbox: {sizes}, Kubernetes {plane.behaviours.version}. Ctrl-C ends it.")
            output.say(f"Page: {running.page_url}")
            output.say(_export(path))
            try:
                running.run()
            except PluginError as error:
                failure = error  # the state is saved first
    if state_file:
        state_file.write(saving.lines_of(plane))
    if failure:
        raise failure
