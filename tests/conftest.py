import os
import shutil
import site
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.reference.control_plane import PROGRAMS, programs_folder
from tests.reference.in_process import run_podplan

settings.register_profile(
    "podplan", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("podplan")


def pytest_configure(config):
    config.addinivalue_line("markers", "real: needs the real Kubernetes programs")
    config.addinivalue_line("markers", "browser: needs Chromium")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    """The `real` marker and the `real_programs` fixture each imply the other."""
    for item in items:
        if "chromium" in item.fixturenames:
            item.add_marker("browser")
        if "real_programs" in item.fixturenames:
            item.add_marker("real")
        elif item.get_closest_marker("real"):
            item.fixturenames.insert(0, "real_programs")


def _missing(reason):
    """A laptop may lack a program; CI may not, or it would pass without the tests that matter most."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session", autouse=True)
def temporary_home(tmp_path_factory):
    """Keep every test, and every program that it starts, away from the user's home, configuration and keys."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("K8S_BIN", str(programs_folder()))  # by default it is under the real home
        patch.setenv("PYTHONUSERBASE", site.getuserbase())  # and so may podplan's dependencies be
        for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
            patch.setenv(name, str(home))
        for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "KUBECONFIG", "PODPLAN_SNAPSHOT_KEY"):
            patch.delenv(name, raising=False)
        yield home


@pytest.fixture(scope="session")
def real_programs() -> Path:
    """The folder that holds etcd, kubectl and the control plane's programs."""
    folder = programs_folder()
    if absent := [name for name in PROGRAMS if not (folder / name).exists()]:
        _missing(f"no {', '.join(absent)} in {folder}: run `make programs`")
    return folder


@pytest.fixture(scope="session")
def chromium() -> str:
    """The path of a Chromium. The headless shell is the lightest."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    found = filter(None, map(shutil.which, names))
    return next(found, None) or _missing("no chromium on PATH")


@pytest.fixture(scope="session")
def actionlint() -> str:
    """The path of actionlint."""
    return shutil.which("actionlint") or _missing("no actionlint on PATH: run `make actionlint`")


@pytest.fixture(scope="session")
def podplan_cli():
    """`podplan_cli("why", "-c", path, stdin=None)` gives `exit_code`, `stdout`, `stderr` and `json()`."""
    return run_podplan
