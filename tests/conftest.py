import os
import subprocess
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.postgres import postgres_bin, postgres_server
from tests.processes import CTRACK
from tracker.store.database import Database

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

KINDS = ("sqlite", "postgres")
MAY_SKIP = ("gpu", "other_torch")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """With CTRACK_TEST_NO_SKIPS set, as in CI, a missing system package fails and does not skip."""
    report = yield
    allowed = any(item.get_closest_marker(name) for name in MAY_SKIP)
    if report.skipped and os.environ.get("CTRACK_TEST_NO_SKIPS") and not allowed:
        report.outcome, report.longrepr = "failed", f"may not skip: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True, scope="session")
def isolated_settings(tmp_path_factory):
    """Tests reach none of the developer's databases, servers or CI variables, and wait for no measurement."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CTRACK_", "GITHUB_", "CI_")) and not name.startswith("CTRACK_TEST_"):
                patch.delenv(name)
        patch.setenv("CTRACK_LOCK", str(tmp_path_factory.mktemp("lock") / "measuring.lock"))
        yield


@pytest.fixture(scope="session")
def new_postgres_database():
    if postgres_bin() is None:
        pytest.skip("PostgreSQL's server is not installed")
    with postgres_server() as new_database:
        yield new_database


def _empty_database(request, tmp_path_factory):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path_factory.mktemp('db')}/ctrack.db"
    return request.getfixturevalue("new_postgres_database")()


db_url = pytest.fixture(_empty_database, params=KINDS, name="db_url")
module_db_url = pytest.fixture(_empty_database, params=KINDS, name="module_db_url", scope="module")


@pytest.fixture
def database(db_url):
    with closing(Database(db_url)) as opened:
        yield opened


@pytest.fixture
def ctrack(tmp_path):
    """Runs the real command in the test's folder, and checks its exit status unless that is None."""

    def call(*args, status=0, env=None, cwd=tmp_path, input=None):
        command = [CTRACK, *map(str, args)]
        environment = os.environ | {"COLUMNS": "160"} | (env or {})
        done = subprocess.run(command, cwd=cwd, env=environment, input=input, text=True, capture_output=True)
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    return call
