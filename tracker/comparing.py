"""Finds the runs that BASE and HEAD name in a backend, and compares them."""

import re
from collections.abc import Callable, Collection, Sequence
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
    if not (runs := _runs_on(backend, track, 1)):
        raise NotFoundError(_unknown(track))
    return _whole_point(backend, runs[0])


def _base_on_track(backend: Backend, track: str, after: _Side, ancestry: Ancestry | None) -> _Side:
    head = after.pooled()
    runs = _runs_on(backend, track, MOST_SEARCHED, head.machine.name)
    runs = _before(runs, after) or _before(_runs_on(backend, track, MOST_SEARCHED), after)
    if not runs:
        if head.track == track:
            raise MissingBaseError(f"the track {track!r} has no run before the head")
        raise (NotFoundError if _UUID.fullmatch(track) else MissingBaseError)(_unknown(track))
    workloads = {result.workload for result in head.results}
    runs = [run for run in runs if workloads.intersection(run.workloads)] or runs
    if runs[0].order == "time":
        runs = [run for run in runs if run.environment == head.environment.name] or runs
    note = None
    if head.commit and any(run.commit for run in runs):
        ancestors = {sha[:_SHORT_SHA] for sha in ancestry(head.commit.sha)} if ancestry else set()
        shared = [run for run in runs if run.commit and run.commit[:_SHORT_SHA] in ancestors]
        if not shared and head.track != track:
            note = f"The base is the newest run of {track}: none is known to be at or before the merge base."
        runs = [run for run in shared if not run.dirty] or shared or runs
    side = _whole_point(backend, runs[0])
    side.note = note
    return side


def _before(runs: Sequence[RunSummary], head: _Side) -> list[RunSummary]:
    """A head that is on the track itself is compared with what came before its point."""
    first, ids = head.runs[0], {run.id for run in head.runs}
    places = [index for index, run in enumerate(runs) if run.id in ids]
    if not places:
        return list(runs)
    earlier = [run for run in runs[places[0] :] if run.id not in ids]
    if not first.commit or first.commit.dirty:
        return earlier
    return [r for r in earlier if (r.commit, r.torch) != (first.commit.sha, first.environment.torch)]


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


def _runs_on(backend: Backend, track: str, most: int, machine: str | None = None) -> list[RunSummary]:
    try:
        wanted = RunFilter(track=track, machine=machine, limit=min(most, 500))
    except ValidationError:
        return []  # no track can have such a name
    return list(islice(all_runs(backend, wanted), most))


def _unknown(name: str) -> str:
    return f"no run or track is named {name[:130]!r}"
