"""Users' text reaches the terminal only with its control characters escaped."""

import os
import shlex
import unicodedata

import pytest
from click.testing import CliRunner

from podplan.cli import cli
from tests.manifests import HOSTNAME, ZONE, node, pod, workload

# A window title, a cleared screen in C0 and in C1, a carriage return, and bidirectional controls.
CONTROLS = "\x1b]0;x\x07\x1b[2J\x9b2J\r\u202e\u2066\u200f\u061c"
NAME = f"n{CONTROLS}"


def unescaped(*arguments):
    """Run a command as on a terminal, where click strips nothing, and return the controls that it prints."""
    result = CliRunner().invoke(cli, list(map(os.fspath, arguments)), color=True, catch_exceptions=False)
    text = (result.stdout_bytes + result.stderr_bytes).decode().replace(os.linesep, "\n")
    assert text
    return {character for character in text if unicodedata.category(character) in ("Cc", "Cf")} - {"\n"}


@pytest.fixture
def dump(saved):
    unschedulable = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": CONTROLS}
    return saved(
        node(NAME, labels={ZONE: CONTROLS, "pool": "a"}),
        node(f"t{CONTROLS}", taints=[{"key": CONTROLS, "value": CONTROLS, "effect": f"NoSchedule{CONTROLS}"}]),
        pod(f"p{CONTROLS}", cpu="3", nodeName=NAME),
        pod("waits", nodeSelector={HOSTNAME: CONTROLS}) | {"status": {"conditions": [unschedulable]}},
        workload("web", 3, cpu="2"),
    )


COMMANDS = [
    "place --all",
    "why --all",
    "capacity web",
    "audit",
    "check",
    "what-if 'drain -l pool=a' 'fail node -l pool=a' 'add node --like nowhere' --all",
]


@pytest.mark.parametrize("form", ["text", "json"])
@pytest.mark.parametrize("command", COMMANDS)
def test_text_from_a_dump(dump, command, form):
    assert unescaped(*shlex.split(command), "-c", dump, "-o", form) == set()


@pytest.mark.parametrize(("command", "form"), [("place", "html"), ("check", "junit"), ("check", "sarif")])
def test_a_report_printed_to_the_terminal(dump, command, form):
    assert unescaped(command, "-c", dump, "-o", form) == set()


@pytest.mark.parametrize(
    "arguments",
    [
        [NAME],
        [f"--{NAME}"],
        ["place", f"--{NAME}"],
        ["place", NAME],
        ["place", "-f", NAME],
        ["what-if", "cordon", NAME],
        ["what-if", "cordon", f"--{NAME}"],
        ["what-if", f"cordon '{NAME}'"],
        ["what-if", f"taint {NAME} a:NoSchedule"],
        ["step", "--kubeconfig", NAME, "wait 1s"],
    ],
    ids=ascii,
)
def test_text_from_the_command_line(arguments):
    assert unescaped(*arguments) == set()
