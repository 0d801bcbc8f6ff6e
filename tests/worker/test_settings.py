import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.working import TINY, schedule
from tracker.errors import InputError
from tracker.worker import settings
from tracker.worker.builds import build_stamp
from tracker.worker.location import locate_queue
from tracker.worker.notifier import NotificationSettings
from tracker.worker.sweeps import load_configuration, resolve
from tracker.worker_listings import JobRequest

ROOT = Path(__file__).parents[2]
RNN = schedule(workload="unrolled_rnn")


@pytest.fixture
def load(tmp_path):
    def call(text):
        (tmp_path / "tiny.py").write_text(TINY)
        (tmp_path / "ctrack.toml").write_text(text)
        return load_configuration(tmp_path / "ctrack.toml")

    return call


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "schedules: there is nothing to measure"),
        (RNN + "sample = 3", "schedules[0].sample: "),
        (RNN + RNN, "schedules[1].name: two schedules"),
        (schedule(cron="0 25 * * *"), "schedules[0].cron: "),
        (schedule(cron="0 0 30 2 *"), "schedules[0].cron: "),
        (schedule(cron="nightly"), "schedules[0].cron: "),
        (RNN + 'timezone = "Berlin"', "schedules[0].timezone: no such time zone"),
        (RNN + 'timezone = "../etc"', "schedules[0].timezone: no such time zone"),
        (RNN + 'environment = "nighty"', "schedules[0].environment: no such environment"),
        (RNN + 'device = "gpu"', "schedules[0].device: is auto, cpu"),
        (RNN + 'cache = "hot"', "schedules[0].cache: "),
        (RNN + 'mode = "a,,b"', "schedules[0].mode: "),
        (RNN + "timeout = 0", "schedules[0].timeout: "),
        (RNN + "params = { TT = [1] }", "schedules[0].params: there is no param 'TT'"),
        (RNN + 'params = { T = ["16"] }', "schedules[0].params: unrolled_rnn: T takes a whole number"),
        (RNN + "params = { T = [] }", "schedules[0].params[0].T: "),
        (RNN + "params = { T = [2027-01-01] }", "schedules[0].params[0].T[0]"),
        (schedule(more="params = { m = 1 }"), "schedules[0].params: there is no param 'm'"),
        (schedule(workload="unroled_rnn"), "schedules[0].workloads: "),
        ('[worker]\nworkloads = ["gone.py"]', "worker.workloads[0]: "),
        ('[worker]\nname = "a/b"' + RNN, "worker.name: "),
        ('[environments.x]\npython = "gone/python"' + RNN, "environments.x.python: "),
        ('[environments.x]\nrepository = "/"' + RNN, "environments.x.repository: "),
        ('[notifications]\nurls = "json://s3cr3t"' + RNN, "notifications.urls: "),
    ],
)
def test_a_mistake_is_reported_with_its_key(load, text, fault):
    with pytest.raises(InputError, match=re.escape(f"ctrack.toml: {fault}")) as refusal:
        load(text)
    assert "s3cr3t" not in str(refusal.value)


def test_the_command_refuses_a_mistake_before_it_makes_any_file(ctrack, tmp_path):
    (tmp_path / "ctrack.toml").write_text(schedule(cron="never"))
    assert "schedules[0].cron" in ctrack("worker", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["ctrack.toml"]


def test_paths_start_at_the_file_and_prepare_may_make_the_interpreter(load, tmp_path):
    environment = '[environments.nightly]\npython = "envs/nightly/bin/python"\nprepare = "./update.sh"\n'
    config = load(environment + schedule(more='environment = "nightly"'))
    (python := tmp_path / "envs/nightly/bin/python").parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    sweep = resolve(config, JobRequest(schedule="tiny"))
    assert (sweep.python, sweep.workloads["tiny.py"].path) == (python, tmp_path / "tiny.py")


def test_a_request_replaces_only_what_it_gives(load):
    config = load(
        schedule(more='params = [{ n = 1, text = "b" }, { n = [2, 3] }]\ntrack = "t"')
        + schedule("rnn", workload="unrolled_rnn")
    )
    found = resolve(config, JobRequest(schedule="tiny", params={"text": ["b"]}, samples=4)).settings
    assert found.params == [{"n": [1], "text": ["b"]}, {"n": [2, 3], "text": ["b"]}]
    assert (found.samples, found.backend, found.track) == (4, "eager", "t")
    found = resolve(config, JobRequest(workloads=["tiny", "unrolled_rnn"])).settings
    assert (found.workloads, found.samples, found.backend) == (["tiny.py", "unrolled_rnn"], 3, None)


@pytest.mark.parametrize(
    "request_",
    [
        {"workloads": ["other.py"]},
        {"workloads": ["./tiny.py"]},
        {"workloads": ["unrolled_rnn"]},
        {"workloads": ["tiny"], "environment": sys.executable},
        {"workloads": ["tiny"], "params": {"text": ["other.py"]}},
        {"schedule": "other"},
    ],
)
def test_the_worker_itself_refuses_what_it_does_not_list(load, tmp_path, request_):
    (tmp_path / "other.py").write_text(TINY)
    with pytest.raises(InputError, match="worker"):
        resolve(load(schedule()), JobRequest(**request_))


def test_cron_is_read_in_its_time_zone_across_daylight_saving(load):
    [berlin] = load(schedule(cron="0 3 * * *", more='timezone = "Europe/Berlin"')).schedules
    assert berlin.tick_after(datetime(2027, 3, 26, 12, tzinfo=UTC)) == datetime(2027, 3, 27, 2, tzinfo=UTC)
    assert berlin.tick_before(datetime(2027, 3, 29, 12, tzinfo=UTC)) == datetime(2027, 3, 29, 1, tzinfo=UTC)


def test_the_stamp_changes_with_torch_on_disk(load, tmp_path, monkeypatch):
    sweep = resolve(load(schedule()), JobRequest(schedule="tiny"))
    (torch := tmp_path / "site" / "torch").mkdir(parents=True)
    (torch / "__init__.py").write_text("raise SystemExit")
    monkeypatch.setenv("PYTHONPATH", str(torch.parent))
    stamps = []
    for commit in "aba":
        (torch / "version.py").write_text(f"__version__ = '2.14.0.dev1'\ngit_version = '{commit}'")
        stamps.append(build_stamp(sweep))
    assert stamps[0] == stamps[2] != stamps[1]


def test_the_queue_needs_a_database_of_its_own():
    for queue, db in [
        ("sqlite:///a.db", "sqlite:///./a.db"),
        ("postgres://u@h:5432/a", "postgresql://v@h/a"),
    ]:
        with pytest.raises(InputError, match="of its own"):
            locate_queue(queue, db)
    assert locate_queue("postgresql://u:pw@h/queue", "postgresql://u@h/a").name.count("pw") == 0


def test_every_setting_is_described():
    models = [m for m in vars(settings).values() if isinstance(m, type) and issubclass(m, settings._Section)]
    assert all(
        field.description for m in [*models, NotificationSettings] for field in m.model_fields.values()
    )


def test_the_example_configuration_is_valid():
    config = load_configuration(ROOT / "examples" / "ctrack.toml")
    assert config.schedule("rnn").params == [{"T": [16, 64, 256, 1024], "layers": [1, 2, 3]}]


def test_systemd_accepts_the_unit():
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    path = ROOT / "examples" / "ctrack-worker.service"
    done = subprocess.run(["systemd-analyze", "verify", path], capture_output=True, text=True)
    # A misspelt key is only a warning.
    assert done.returncode == 0 and path.name not in done.stdout + done.stderr, done.stderr
