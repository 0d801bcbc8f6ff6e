"""Finds the runs that BASE and HEAD name in a backend, and compares them."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from pydantic import ValidationError

from tracker.analysis.comparison import compare_runs, compare_without_base
from tracker.analysis.comparison_model import Comparison
from tracker.backend import Backend, all_runs
from tracker.document import CaseKey, Run
from tracker.errors import NotFoundError
from tracker.listings import RunFilter, RunSummary
from tracker.thresholds import Thresholds

# Gives a commit and those that it descends from, or nothing if git does not know it.
Ancestry = Callable[[str], Collection[str]]
# How far back a track is searched for a base.
MOST_SEARCHED = 2000
_FIRST_PAGE = 4
_SHORT_SHA = 7
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class MissingBaseError(NotFoundError):
    """BASE may well be a track that has no run yet, which is no mistake in the command."""

    exit_status = 3


@dataclass
class _Side:
    """The runs of one point: outlines from a backend, or a whole document."""

    runs: list[Run]
    backend: Backend | None = None
    note: str | None = None

    def pooled(self, details: bool | Collection[CaseKey] = False) -> Run:
        runs = self.runs
        if self.backend and details is not False:
            runs = [self.backend.get_run(run.id, details) for run in runs]
        results = [result for run in runs for result in run.results]
        configs = {key: dump for run in runs for key, dump in run.configs.items()}
        return runs[0].model_copy(update={"results": results, "configs": configs})


def compare_named(
    backend: Backend | None,
    base: str | Run | None,
    head: str | Run,
    thresholds: Thresholds,
    ancestry: Ancestry | None = None,
    allow_missing_base: bool = False,
) -> Comparison:
    """Each side is a run id, a track or a document. A name is never taken for a file, and needs a backend."""

    def find(name: str | Run, on_track: Callable[[Backend, str], _Side]) -> _Side:
        if isinstance(name, Run):
            return _Side([name])
        assert backend
        return _by_id(backend, name) or on_track(backend, name)

    after = find(head, _newest)
    if base is None:
        return compare_without_base(after.pooled(), thresholds, "There is no base.")
    try:
        before = find(base, partial(_base_on_track, after=after, ancestry=ancestry))
    except NotFoundError as error:
        if not allow_missing_base:
            raise
        return compare_without_base(after.pooled(), thresholds, f"There is no base: {error}.")
    comparison = compare_runs(
        before.pooled(), after.pooled(), thresholds, lambda cases: (before.pooled(cases), after.pooled(cases))
    )
    for side, found in ((comparison.base, before), (comparison.head, after)):
        if side:
            side.runs = [run.id for run in found.runs]
    comparison.notes[:0] = filter(None, [before.note])
    return comparison


def whole_run(backend: Backend, name: str) -> Run:
    """The run of that id, or the newest point of that track, with all its details."""
    return (_by_id(backend, name) or _newest(backend, name)).pooled(details=True)


def _by_id(backend: Backend, name: str) -> _Side | None:
    try:
        return _Side([backend.get_run(name, details=False)], backend)
    except NotFoundError:
        return None


def _newest(backend: Backend, track: str) -> _Side:
    if (newest := next(_runs_on(backend, track), None)) is None:
        raise NotFoundError(_unknown(track))
    return _whole_point(backend, newest)


def _base_on_track(backend: Backend, track: str, after: _Side, ancestry: Ancestry | None) -> _Side:
    head = after.pooled()
    workloads = {result.workload for result in head.results}
    ancestors = {sha[:_SHORT_SHA] for sha in ancestry(head.commit.sha)} if ancestry and head.commit else set()

    def is_ancestor(run: RunSummary) -> bool:
        return (run.commit or "")[:_SHORT_SHA] in ancestors

    def faults(run: RunSummary) -> tuple[bool, ...]:
        """The gravest first."""
        return (
            workloads.isdisjoint(run.workloads),
            run.order == "time" and run.environment != head.environment.name,
            bool(ancestors) and not is_ancestor(run),
            is_ancestor(run) and run.dirty,
        )

    def fittest(machine: str | None) -> RunSummary | None:
        seen = []
        for run in islice(_before(backend, track, machine, after), MOST_SEARCHED):
            if not any(faults(run)):
                return run
            seen.append(run)
        return min(seen, key=faults, default=None)

    if (found := fittest(head.machine.name) or fittest(None)) is None:
        if head.track == track:
            raise MissingBaseError(
                f"the track {track!r} has no run before the head. Runs of one commit count as one"
            )
        raise (NotFoundError if _UUID.fullmatch(track) else MissingBaseError)(_unknown(track))
    side = _whole_point(backend, found)
    if head.commit and found.commit and head.track != track and not is_ancestor(found):
        side.note = f"The base is the newest run of {track}: none is known to be at or before the merge base."
    return side


def _before(backend: Backend, track: str, machine: str | None, head: _Side) -> Iterator[RunSummary]:
    """A head that is on the track itself is compared with what came before its point."""
    first, ids = head.runs[0], {run.id for run in head.runs}
    clean = first.commit and not first.commit.dirty and (first.commit.sha, first.environment.torch)
    try:
        for run in _runs_on(backend, track, machine, following=first.id):
            if run.id not in ids and (run.commit, run.torch) != clean:
                yield run
    except NotFoundError:
        yield from _runs_on(backend, track, machine)


def _whole_point(backend: Backend, found: RunSummary) -> _Side:
    """With the shards and reruns of its commit, or the run that it confirms."""
    first = backend.get_run(found.id, details=False)
    others = [first.confirms] if first.confirms else []
    if found.commit and not found.dirty:
        same = RunFilter(
            track=found.track, machine=found.machine, environment=found.environment, commit=found.commit
        )
        others = [r.id for r in all_runs(backend, same) if r.id != found.id and r.torch == found.torch]
    if not others:
        return _Side([first], backend)
    from tracker.store.ordering import identity  # it brings SQLAlchemy, which is slow to import

    runs = [run for name in others if (side := _by_id(backend, name)) for run in side.runs]
    return _Side([first, *(run for run in runs if identity(run) == identity(first))], backend)


def _runs_on(
    backend: Backend, track: str, machine: str | None = None, following: str | None = None
) -> Iterator[RunSummary]:
    try:
        wanted = RunFilter(track=track, machine=machine, following=following, limit=_FIRST_PAGE)
    except ValidationError:
        return iter(())  # no track can have such a name
    return all_runs(backend, wanted)


def _unknown(name: str) -> str:
    return f"no run or track is named {name[:130]!r}"
