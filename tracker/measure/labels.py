"""Where a run belongs: its track and commit, from options, the CI service and git."""

import json
import os
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field

from tracker.document import Commit, Environment, Machine, Order, Result, Run
from tracker.errors import InputError, refusing_invalid
from tracker.fields import Name, Time
from tracker.measure.git import ask_git, read_commit, repository_root

_PULL_REQUEST_NUMBERS = ("CI_MERGE_REQUEST_IID", "BUILDKITE_PULL_REQUEST", "CHANGE_ID")
_CI_BRANCHES = ("CI_COMMIT_BRANCH", "BUILDKITE_BRANCH", "CIRCLE_BRANCH", "BRANCH_NAME")


class _Given(BaseModel):
    track: Name | None
    order: Order | None
    environment: Name | None
    machine: Name | None
    commit: Name | None
    commit_time: Time | None = Field(alias="commit-time")


@dataclass(frozen=True)
class Labels:
    track: str
    order: Order | None = None
    environment: str | None = None
    machine: str | None = None
    commit: Commit | None = None

    def run(
        self,
        machine: Machine,
        environment: Environment,
        results: Sequence[Result],
        started_at: datetime | None = None,
    ) -> Run:
        """A new run, under a new id."""
        return Run(
            id=str(uuid.uuid4()),
            started_at=started_at or datetime.now(UTC),
            track=self.track,
            order=self.order,
            machine=machine,
            environment=environment.model_copy(deep=True),
            commit=self.commit,
            results=[result.model_copy(deep=True) for result in results],
        )


def read_labels(
    files: Sequence[Path],
    *,
    track: str | None = None,
    order: Order | None = None,
    environment: str | None = None,
    machine: str | None = None,
    commit: str | None = None,
    commit_time: str | None = None,
) -> Labels:
    """Call it before measuring. `files` are the user's workloads or script; built-in workloads are not."""
    options = {"track": track, "order": order, "environment": environment, "machine": machine}
    with refusing_invalid("--"):
        given = _Given.model_validate(options | {"commit": commit, "commit-time": commit_time})
    roots = {root for file in files if (root := repository_root(file.parent))}
    if len(roots) > 1 and not commit:
        raise InputError(
            "the workloads are in several repositories, and a run has one commit: run them apart"
        )
    root = min(roots, default=None)
    found = read_commit(root, commit or "HEAD", files) if root else None
    found = found or (Commit(sha=commit) if commit else None)
    if given.commit_time:
        if found is None:
            raise InputError("--commit-time needs a commit: give --commit")
        found.time = given.commit_time
    return Labels(track or default_track(root if files else Path.cwd()), order, environment, machine, found)


def default_track(folder: Path | None) -> str:
    if number := _pull_request():
        return f"pr-{number}"
    # CI services check out a commit, not a branch.
    github = re.fullmatch(r"refs/heads/(.+)", os.environ.get("GITHUB_REF", ""))
    branches = [
        ask_git(folder, "branch", "--show-current") if folder else None,
        github[1] if github else None,
    ]
    return next(filter(None, [*branches, *map(os.environ.get, _CI_BRANCHES)]), "main")[:200]


def _pull_request() -> str | None:
    if github := re.match(r"refs/pull/(\d+)/", os.environ.get("GITHUB_REF", "")):
        return github[1]
    if os.environ.get("GITHUB_HEAD_REF"):  # under pull_request_target, GITHUB_REF is the base
        with suppress(KeyError, OSError, ValueError):
            return str(
                json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())["pull_request"]["number"]
            )
    numbers = [os.environ.get(name, "") for name in _PULL_REQUEST_NUMBERS]
    numbers.append(os.environ.get("CIRCLE_PULL_REQUEST", "").rpartition("/")[2])
    return next(filter(str.isdecimal, numbers), None)
