"""The `podplan_sandbox` fixture. pytest loads this in every run, so the rest of podplan is imported on use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from podplan.sandbox.client import Sandbox


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "podplan_cluster(*dumps): what podplan_sandbox starts from, as with -c")


@pytest.fixture
def podplan_sandbox(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Sandbox"]:
    """A fresh Kubernetes API that schedules pods, its clock stopped. See docs/sandbox.md."""
    from podplan.sandbox import server
    from podplan.simulator.load.loader import Settings, open_cluster

    marker = request.node.get_closest_marker("podplan_cluster")
    plane = open_cluster(marker.args if marker else (), Settings(now=server.present()))
    path = tmp_path_factory.mktemp("podplan") / "kubeconfig"
    with server.in_background(server.start_session(plane, speed=0), path) as sandbox:
        yield sandbox
