"""podplan serve"""

import gc
import math
import os
import shlex
import signal
from pathlib import Path

import click

from podplan.cli import output
from podplan.cli.inputs import Inputs, with_inputs
from podplan.intake.saving import check_writable
from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import Assumptions
from podplan.sandbox import kubeconfig
from podplan.verbs.flags import duration

_FASTEST = 10_000
_FILE = click.Path(path_type=Path, readable=False)


def _kubeconfig_path(asked: Path | None, port: int) -> Path:
    path = asked or kubeconfig.default_path(port)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"its folder cannot be made: {error.strerror}", Origin(str(path))) from None
    kubeconfig.clear(path)
    return path.absolute()


def _export(path: Path) -> str:
    if os.name == "nt":
        return "$env:KUBECONFIG = '{}'".format(str(path).replace("'", "''"))
    return f"export KUBECONFIG={shlex.quote(str(path))}"


@click.command("serve")
@with_inputs
@click.option("--port", type=click.IntRange(0, 65535), metavar="N",
              help=f"On 127.0.0.1; 0 takes any. Default: {kubeconfig.DEFAULT_PORT} if it is free.")  # fmt: skip
@click.option("--write-kubeconfig", "config", type=_FILE, metavar="PATH",
              help="Where to write the sandbox's own kubeconfig. Default: under ~/.cache/podplan.")  # fmt: skip
@click.option("--speed", type=click.FloatRange(0, _FASTEST), default=1, metavar="N",
              help="Seconds on the cluster's clock to each real one. 0 stops it.")  # fmt: skip
@click.option("--startup-time", metavar="TIME", help="How long a new pod takes to be ready.")
@click.option("--use-grace-periods", is_flag=True, help="Deleted pods take their whole grace period to stop.")
@click.option("--save", type=_FILE, metavar="FILE", help="On exit, write the state as a dump that -c reads.")
def command(
    inputs: Inputs,
    *,
    port: int | None,
    config: Path | None,
    speed: float,
    startup_time: str | None,
    use_grace_periods: bool,
    save: Path | None,
) -> None:
    """Be a cluster for kubectl, Helm and other clients, with a page that shows it.

    \b
    Examples:
      podplan serve
      podplan serve -c dump.json --speed 0
      podplan serve -f app.yaml --save state.json
    """
    from podplan.sandbox import saving, server

    if math.isnan(speed):
        raise click.BadParameter("it must be a number", param_hint="--speed")
    assumptions = Assumptions(startup_seconds=duration(startup_time or "0s"), use_grace_periods=use_grace_periods)
    with server.listen(port) as listener:
        path = _kubeconfig_path(config, listener.getsockname()[1])
        if save:
            check_writable(save)
        plane = inputs.open(assumptions, server.present())
        session = server.start_session(plane, speed, inputs.manifests(plane), inputs.namespace)
        told: set[str] = set()

        def warn(*_: object) -> None:
            for warning in plane.warnings.folded():
                if warning.message not in told:
                    told.add(warning.message)
                    output.complain("warning", str(warning))

        def ready() -> None:
            sizes = f"{plane.store.count(Node):,} nodes, {plane.store.count(Pod):,} pods"
            click.echo(f"Sandbox: {sizes}, Kubernetes {plane.behaviours.version}. Ctrl-C ends it.")
            click.echo(f"Page: {running.access.url}/ui")
            click.echo(_export(path))

        running = server.Server(session, listener, path, ready)
        warn()
        session.subscribe(warn)
        # These stay in place after the server ends, so a second Ctrl-C does not cost the saved state.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name) and (name != "SIGHUP" or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
                signal.signal(getattr(signal, name), running.handle_exit)
        gc.freeze()
        running.serve_until_stopped()
    if save:
        saving.save(plane, save)
