"""One recording, from the command's start to its runs."""

import importlib
import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from tracker.analysis.crowding import mark_if_starved
from tracker.document import Run
from tracker.measure.environment import activation, describe_environment, process_environment
from tracker.measure.git import repository_root
from tracker.measure.labels import Labels
from tracker.measure.scratch import scratch_folder
from tracker.probe.recording import CACHES, EVENTS
from tracker.recording.child import Child
from tracker.recording.results import Ending, Process, read_processes, results_of


@dataclass
class Recording:
    command: Sequence[str]
    workload: str | None
    keep_caches: bool
    read_labels: Callable[[list[Path]], Labels]

    def __post_init__(self) -> None:
        # Read first, both to refuse bad options at once and because the tree may change during a long script.
        named = [word for word in self.command if word.endswith((".py", ".sh")) and os.access(word, os.R_OK)]
        self._likely_script = [Path(word).resolve() for word in named[:1]]
        self._labels = self.read_labels(self._likely_script)

    def take(self, child: Child, meanwhile: Sequence[str]) -> tuple[list[Run], Ending]:
        """A run for each torch that compiled. The modules in `meanwhile` load while the command starts."""
        with scratch_folder() as scratch:
            (events := scratch / "events").mkdir()
            caches = None if self.keep_caches else scratch / "caches"
            variables = self._variables(events, caches)
            started_at = datetime.now(UTC)
            child.start(self.command, variables)

            from tracker.measure.machine import LoadMeter, describe_machine

            machine, meter, cpu_before = describe_machine(self._labels.machine), LoadMeter(), _children_cpu()
            for module in meanwhile:
                importlib.import_module(module)
            ending = Ending(child.wait(), child.stopped_by)
            load = meter.read(_children_cpu() - cpu_before)
            processes = read_processes(events)

        builds: dict[tuple[str | None, ...], list[Process]] = {}
        for process in processes:
            builds.setdefault((process.facts.get("torch"), process.facts.get("python")), []).append(process)
        runs = []
        for group in builds.values():
            results = results_of(group, ending, caches, self.workload, Path(self.command[0]).name)
            for sample in (sample for result in results for sample in result.samples):
                sample.load = load
                mark_if_starved(sample, machine.cores)
            environment = describe_environment(self._labels.environment, group[0].facts, variables)
            runs.append(self._labels_for(group[0].script).run(machine, environment, results, started_at))
        return runs, ending

    def _variables(self, events: Path, caches: Path | None) -> dict[str, str]:
        variables = process_environment(caches)
        if caches is not None:
            variables[CACHES] = variables.pop("TMPDIR")
            variables |= {name: os.environ[name] for name in {"TMPDIR"} & os.environ.keys()}
        program = Path(shutil.which(self.command[0]) or "").absolute()
        if program.name.startswith("python") and (prefix := activation(program).get("CONDA_PREFIX")):
            variables.setdefault("CONDA_PREFIX", prefix)
        startup = str(files("tracker.probe") / "startup")
        path = os.pathsep.join(filter(None, [startup, variables.get("PYTHONPATH")]))
        return variables | {EVENTS: str(events), "PYTHONPATH": path}

    def _labels_for(self, script: Path | None) -> Labels:
        """The command line does not show the script's file under -m, or behind a shell script."""
        root = script and repository_root(script.resolve().parent)
        if script and root and [root] != [repository_root(path.parent) for path in self._likely_script]:
            return self.read_labels([script.resolve()])
        return self._labels


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
