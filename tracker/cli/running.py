"""What `ctrack run` does: for each interpreter a sweep, which is stored however it ends."""

import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from types import FrameType

from tracker.analysis.crowding import mark_if_starved
from tracker.cli.progress import SweepProgress
from tracker.cli.run_table import notes, print_run
from tracker.delivery import deliver
from tracker.display import counted, printable
from tracker.document import Result, Run, Sample
from tracker.errors import InputError, TrackerError
from tracker.measure.cases import Axes, Case
from tracker.measure.destination import check_destination
from tracker.measure.labels import Labels
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.measure.sweep import case_samples
from tracker.measure.workloads import Workload

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_INTERRUPTED = 130


@dataclass
class RunCommand:
    labels: Labels
    db: str | None
    server: str | None
    as_json: bool
    exit_status: int = 0

    def run(self, pythons: Sequence[str], workloads: Sequence[Workload], axes: Axes, options: Options) -> int:
        probes = list(
            {
                probe.python: probe for probe in (Probe(p, options) for p in pythons or [sys.executable])
            }.values()
        )
        if len(probes) > 1 and self.labels.environment:
            raise InputError("--environment names one interpreter; several are named by their torch versions")
        if len(probes) > 1:
            _say(f"Starting {len(probes)} interpreters, to check the sweep in each.")
        try:
            with _stops_handled(_interrupt), ExitStack() as stack:
                # All are planned first, so that a mistake in the last shows before any compile.
                plans = [stack.enter_context(probe).plan(workloads, axes) for probe in probes]
                check_destination(self.db, self.server, self.labels)
                names = environment_names([probe.torch for probe in probes])
                for probe, cases, name in zip(probes, plans, names, strict=True):
                    self._sweep(probe, cases, name if len(probes) > 1 else self.labels.environment)
        except KeyboardInterrupt:
            _say("Interrupted.")
            return _INTERRUPTED
        return self.exit_status

    def _sweep(self, probe: Probe, cases: Sequence[Case], name: str | None) -> None:
        started_at, machine = datetime.now(UTC), probe.machine(self.labels.machine)
        device = f"{probe.device} ({machine.cpu if probe.device == 'cpu' else machine.gpu})"
        device += ", as torch sees no GPU" * (probe.options.device == "auto" and probe.device == "cpu")
        _say(f"Measuring {counted(len(cases), 'case')} with torch {probe.torch} on {device}.")
        taken: list[tuple[Case, list[Sample]]] = []
        try:
            with SweepProgress(cases, probe.options) as progress:
                environment = probe.environment(name)
                probe.prepare()
                for case in cases:
                    progress.begin_case(case)
                    taken.append((case, samples := []))
                    for sample in case_samples(probe, case):
                        samples.append(sample)
                        mark_if_starved(sample, machine.cores)
                        progress.add_sample(case, sample)
                    progress.end_case(case)
        finally:
            with _stops_handled(signal.SIG_IGN):
                results: list[Result] = [probe.result(case, samples) for case, samples in taken if samples]
                if results:
                    self._hand_over(self.labels.run(machine, environment, results, started_at))

    def _hand_over(self, run: Run) -> None:
        """It is stored before it is printed, since standard output may be a pipe that has closed."""
        try:
            ending = f"Stored run {run.id} in {deliver(run, self.db, self.server)}, on the track {run.track}."
            self.exit_status = max(self.exit_status, *(int(result.status != "ok") for result in run.results))
        except TrackerError as error:
            ending, self.exit_status = f"ctrack: {error}", TrackerError.exit_status
        try:
            if self.as_json:
                print(run.to_json().decode(), flush=True)
                _say(*notes(run))
            else:
                print_run(run)
                sys.stdout.flush()
        finally:
            _say(*ending.splitlines())


def environment_names(versions: Sequence[str]) -> list[str]:
    """Two builds of one version must not share a series."""
    seen: Counter[str] = Counter()
    names = []
    for version in versions:
        seen[version] += 1
        names.append(version if seen[version] == 1 else f"{version} ({seen[version]})")
    return names


def _say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt


@contextmanager
def _stops_handled(handler: "signal._HANDLER") -> Iterator[None]:
    """Under nohup, a hang-up stays ignored."""
    stops = [stop for stop in _STOPS if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN]
    before = {stop: signal.signal(stop, handler) for stop in stops}
    try:
        yield
    finally:
        for stop, previous in before.items():
            signal.signal(stop, previous)
