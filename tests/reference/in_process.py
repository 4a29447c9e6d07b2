"""podplan's command line, run in this process."""

import json
from typing import NamedTuple

from click.testing import CliRunner


class Run(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    def json(self):
        assert self.stdout, f"exit {self.exit_code} and no output: {self.stderr}"
        return json.loads(self.stdout)


def run_podplan(*args: object, stdin: str | bytes | None = None) -> Run:
    """An exception that would reach a user as a traceback is raised here."""
    from podplan.cli import cli

    result = CliRunner().invoke(cli, list(map(str, args)), stdin, catch_exceptions=False, prog_name="podplan")
    return Run(result.exit_code, result.stdout, result.stderr)
