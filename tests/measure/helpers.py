import textwrap
from pathlib import Path

from tests.processes import wait_until
from tracker.measure.workloads import find_workload

QUIRKS = Path(__file__).with_name("workloads") / "quirks.py"
FAULTS = QUIRKS.with_name("faults.py")


def plan_one(probe, workload, **params):
    [case] = probe.plan([find_workload(workload)], {name: [value] for name, value in params.items()})
    return case


def sample_of(probe, workload, counted=False, **params):
    return probe.sample(plan_one(probe, workload, **params), counted)


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def line_of(path, text):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def hung_processes(folder):
    """Waits until faults.py hangs in that folder, and returns the ids of its process and the stray one."""
    wait_until((folder / "pids").exists)
    return [int(pid) for pid in (folder / "pids").read_text().split()]
