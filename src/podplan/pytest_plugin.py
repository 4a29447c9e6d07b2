"""The `podplan_sandbox` fixture. pytest loads this in every run, so the rest of podplan is imported on use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from podplan.sandbox.client import Sandbox


def pytest_configure(config: pytest.Config) -> None:
    marker = "podplan_cluster(*dumps, kube_version, feature_gates): what podplan_sandbox starts from, as with -c"
    config.addinivalue_line("markers", marker)


@pytest.fixture
def podplan_sandbox(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator["Sandbox"]:
    """A fresh Kubernetes API that schedules pods, its clock stopped. See docs/sandbox.md."""
    from podplan.sandbox import server
    from podplan.simulator.load.loader import Settings, open_cluster

    marker = request.node.get_closest_marker("podplan_cluster")
    dumps, options = (marker.args, marker.kwargs) if marker else ((), {})
    version, gates = options.get("kube_version"), options.get("feature_gates", {})
    plane = open_cluster(dumps, Settings(kube_version=version, now=server.present(), feature_gates=gates))
    path = tmp_path_factory.mktemp("podplan") / "kubeconfig"
    with server.in_background(server.start_session(plane, speed=0), path) as sandbox:
        yield sandbox
