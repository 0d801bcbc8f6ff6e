"""One side of an experiment: an interpreter and a copy of the user's code, ready to take samples."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from tracker.document import Commit, Environment, Machine, Result, Run, Sample
from tracker.errors import InputError, TrackerError
from tracker.experiments.repository import Repository
from tracker.measure.cases import Axes, Case
from tracker.measure.environment import activation, find_interpreter, process_environment
from tracker.measure.git import read_commit, repository_root
from tracker.measure.labels import Labels
from tracker.measure.lock import machine_lock
from tracker.measure.machine import usable_cores
from tracker.measure.options import Options
from tracker.measure.probe import Probe
from tracker.measure.scratch import scratch_folder
from tracker.measure.workloads import Workload
from tracker.thresholds import Thresholds

Answer = TypeVar("Answer")


class BuildError(TrackerError):
    """The side cannot be measured at all."""


@dataclass(frozen=True)
class Revision:
    """None stands for the current interpreter, and for the working tree as it is."""

    python: str | None = None
    ref: str | None = None

    def __str__(self) -> str:
        return " in ".join(filter(None, [self.ref, self.python])) or "the current side"


@dataclass(frozen=True)
class Experiment:
    """What all sides share. Refs need a `repository`. `build` is a shell command to run in each worktree,
    and `source` what the workload file holds, if that is not what is on disk."""

    workload: Workload
    axes: Axes = field(default_factory=dict)
    options: Options = field(default_factory=Options)
    thresholds: Thresholds = field(default_factory=Thresholds)
    repository: Repository | None = None
    build: str | None = None
    source: bytes | None = None
    progress: Callable[[str], None] = lambda _: None


class Side:
    def __init__(
        self, revision: Revision, probe: Probe, workload: Workload, commit: Commit | None, replaced: bool
    ) -> None:
        """`replaced` says that its commit has another workload file than the one that is measured."""
        self.revision, self.probe, self.workload = revision, probe, workload
        self.commit, self.replaced = commit, replaced
        self._latest: dict[tuple[str, bool], Sample] = {}

    @property
    def name(self) -> str | None:
        """As the user gave it, less what its commit says anyway."""
        ref = self.revision.ref
        if ref and self.commit and self.commit.sha.startswith(ref):
            return self.revision.python
        return str(self.revision)

    def plan(self, axes: Axes) -> list[Case]:
        return self.probe.plan([self.workload], axes)

    def sample(self, case: Case, *, counted: bool = False, again: bool = True) -> Sample:
        """Unless `again`, one that was taken before will do: counts repeat, whoever the other side is."""
        case = self._own(case)
        if again or (case.identity, counted) not in self._latest:
            self._latest[case.identity, counted] = self.probe.sample(case, counted)
        return self._latest[case.identity, counted]

    def result(self, case: Case, samples: Sequence[Sample]) -> Result:
        return self.probe.result(self._own(case), samples)

    def run(self, results: Sequence[Result]) -> Run:
        return Labels("ab", commit=self.commit).run(*self._facts, results)

    @cached_property
    def _facts(self) -> tuple[Machine, Environment]:
        return self.probe.machine(), self.probe.environment()

    def _own(self, case: Case) -> Case:
        return replace(case, workload=self.workload)


def find_repository(workload: Path | None) -> Repository:
    """That of the workload's file, or else that of the working directory."""
    folders = [folder for folder in (workload.parents if workload else []) if folder.is_dir()][:1]
    root = next(filter(None, map(repository_root, [*folders, Path.cwd()])), None)
    if root is None:
        raise InputError("a ref needs a git repository, and neither the workload nor this folder is in one")
    return Repository(root.resolve())


@contextmanager
def open_sides(experiment: Experiment, *revisions: Revision) -> Iterator[list[Side]]:
    """All of them measure the same workload file. They import torch at the same time."""
    with ExitStack() as stack:
        stack.enter_context(machine_lock())
        sides = [_check_out(experiment, revision, stack) for revision in revisions]
        at_once(sides, lambda side: stack.enter_context(side.probe))
        yield sides


def count_sides(sides: Sequence[Side], case: Case) -> list[Sample]:
    """Load changes no count, so on the CPU they are taken together."""
    count = partial(Side.sample, case=case, counted=True, again=False)
    if usable_cores() < len(sides) or any(side.probe.device != "cpu" for side in sides):
        return list(map(count, sides))
    # Two may need the same port, or more memory than there is.
    return [
        count(side, again=True) if sample.status in ("error", "oom") else sample
        for side, sample in zip(sides, at_once(sides, count), strict=True)
    ]


def at_once(sides: Sequence[Side], work: Callable[[Side], Answer]) -> list[Answer]:
    """For work that is not timed. An interrupt does not wait for it."""
    with ThreadPoolExecutor() as pool:
        try:
            return list(pool.map(work, sides))
        except BaseException:
            for side in sides:
                side.probe.kill()
            raise


def _check_out(experiment: Experiment, revision: Revision, stack: ExitStack) -> Side:
    python = find_interpreter(revision.python)
    repository, workload = experiment.repository, experiment.workload
    if repository is None:
        return Side(revision, Probe(python, experiment.options), workload, None, False)
    root = tree = repository.root
    cwd, replaced, beside = Path.cwd().resolve(), False, []
    sha = repository.sha(revision.ref or "HEAD")
    commit = read_commit(root, sha)
    if revision.ref:
        tree = stack.enter_context(repository.worktree(sha))
        commit = commit and commit.model_copy(update={"dirty": False})
        if experiment.build:
            _build(experiment.build, tree, python, revision)
        else:
            repository.copy_generated_modules(tree)
        cwd = tree / cwd.relative_to(root) if cwd.is_relative_to(root) else cwd
        cwd.mkdir(parents=True, exist_ok=True)
        if not workload.built_in and workload.path.is_relative_to(root):
            source = experiment.source or workload.path.read_bytes()
            workload = Workload(tree / workload.path.relative_to(root))
            replaced = _put(source, workload.path)
    elif experiment.source and not (
        workload.path.is_file() and workload.path.read_bytes() == experiment.source
    ):
        # The user's own file must stay as it is, so the head's is measured from a copy.
        workload = Workload(stack.enter_context(scratch_folder()) / workload.path.name)
        _put(experiment.source, workload.path)
        beside = [experiment.workload.path.parent]
    layout = [src] if (src := tree / "src").is_dir() and not (src / "__init__.py").exists() else []
    # The working tree is redirected too, to itself, so that the calls of redirecting count on both sides.
    probe = Probe(python, experiment.options, cwd=cwd, import_paths=beside + layout, redirects={root: tree})
    return Side(revision, probe, workload, commit, replaced)


def _put(source: bytes, path: Path) -> bool:
    """Within the worktree, so that what the file finds next to itself is that side's own."""
    differs = path.is_file() and path.read_bytes().splitlines() != source.splitlines()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # a link could lead out of the worktree
    path.write_bytes(source)
    return differs


def _build(command: str, tree: Path, python: Path, revision: Revision) -> None:
    variables = process_environment(None) | activation(python)
    done = subprocess.run(
        command, shell=True, cwd=tree, env=variables, stdin=subprocess.DEVNULL, stdout=sys.__stderr__
    )
    if done.returncode:
        raise BuildError(f"{revision} does not build: the command exited with status {done.returncode}")
