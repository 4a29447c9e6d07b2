"""kubectl-podplan, which kubectl runs for `kubectl podplan`. It uses the current context and its namespace."""

from podplan import cli
from podplan.cli.live_options import PLUGIN


def main() -> None:
    cli.main(PLUGIN)
