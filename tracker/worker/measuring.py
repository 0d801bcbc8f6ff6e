"""Plans a sweep and measures its cases, with one probe for as long as the build stays the same."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

from tracker.display import format_params
from tracker.document import Result
from tracker.measure.cases import Case
from tracker.measure.git import read_commit
from tracker.measure.labels import default_track, read_labels
from tracker.measure.probe import Probe
from tracker.measure.sweep import case_samples
from tracker.worker.builds import build_stamp, prepare
from tracker.worker.idle import IdleWatch
from tracker.worker.plans import Plan, PlannedCase
from tracker.worker.sweeps import Sweep
from tracker.worker.turns import Turns

# The samples of a confirmation join those that they doubt, and must be able to outvote them.
_CONFIRMING_EXTRA = 2


class Measurer:
    def __init__(self, sweep: Sweep, turns: Turns, say: Callable[[str], None], confirming: bool) -> None:
        self._sweep, self._turns, self._say = sweep, turns, say
        options = sweep.settings.options
        self._options = (
            replace(options, samples=options.samples + _CONFIRMING_EXTRA, count=False)
            if confirming
            else options
        )
        self._idle = IdleWatch(sweep.config.worker, turns.sleep)
        self._stack = ExitStack()
        self._probe: Probe | None = None

    def close(self) -> None:
        self._probe = None
        self._stack.close()

    def prepare(self) -> None:
        self.close()
        if self._sweep.environment.prepare:
            self._say(f"Preparing the environment {self._sweep.settings.environment}")
            prepare(self._sweep)

    def plan(self) -> Plan:
        self._say("Starting")
        sweep, settings = self._sweep, self._sweep.settings
        stamp, probe, workloads = build_stamp(sweep), self._open(), sweep.workloads
        cases = {
            case.identity: case
            for grid in settings.params
            for case in probe.plan(list(workloads.values()), grid)
        }
        files = [workload.path for workload in workloads.values() if not workload.built_in]
        if root := sweep.repository:
            track, commit = default_track(root), read_commit(root, files=files)
        else:
            labels = read_labels(files)
            track, commit = labels.track if files else "main", labels.commit
        written = {workload: name for name, workload in workloads.items()}
        return Plan(
            stamp=stamp,
            digest=settings.digest,
            started_at=datetime.now(UTC),
            track=settings.track or track,
            order=settings.order,
            machine=probe.machine(settings.machine or sweep.config.worker.machine),
            environment=probe.environment(settings.environment),
            commit=commit,
            cases=[
                PlannedCase(**vars(case) | {"workload": written[case.workload]}) for case in cases.values()
            ],
        )

    def measure(self, plan: Plan, planned: PlannedCase) -> Result | None:
        """None if the build is no longer the plan's, as on another worker or after an upgrade."""
        if not self._is_on_disk(plan):
            return None
        probe = self._open()
        if probe.torch != plan.environment.torch:
            return None
        case = Case(self._sweep.workloads[planned.workload], **planned.model_dump(exclude={"workload"}))
        label = f"Measuring {case.name} {format_params(case.params)}".strip()
        self._say(label)
        probe.prepare()
        samples = []
        self._idle.wait(probe.device, self._say, label)
        for sample in case_samples(probe, case):
            self._turns.check()
            samples.append(sample)
            if not sample.counted:  # load does not change a count
                self._idle.mark(sample, probe.device)
            if len(samples) < self._options.samples:
                self._idle.wait(probe.device, self._say, f"{label}, sample {len(samples) + 1}")
        return probe.result(case, samples) if self._is_on_disk(plan) else None

    def _is_on_disk(self, plan: Plan) -> bool:
        return plan.digest == self._sweep.settings.digest and plan.stamp == build_stamp(self._sweep)

    def _open(self) -> Probe:
        if self._probe is None:
            probe = Probe(self._sweep.python, self._options, cwd=self._sweep.config.folder)
            self._probe = self._stack.enter_context(probe)
        return self._probe
