"""Where a run stands on its track, and which runs share that place.

Sort keys are bytes, because both databases compare those alike, whatever the collation.
"""

import hashlib
import struct
from datetime import datetime

from packaging.version import InvalidVersion, Version

from tracker.document import Run
from tracker.errors import InputError
from tracker.store.tables import microseconds

_RELEASE_PARTS = 4
_STAGES = {"a": 1, "b": 2, "rc": 3}
_FINAL = 4
_LAST = 2**32 - 1


def run_time(run: Run) -> datetime:
    return run.commit.time if run.commit and run.commit.time else run.started_at


def sort_key(run: Run) -> bytes:
    """The same whenever the run arrives. The id's hash parts runs that tie on everything else."""
    times = struct.pack(">QQ", microseconds(run_time(run)), microseconds(run.started_at))
    key = times + hashlib.sha256(run.id.encode()).digest()[:6]
    if run.order != "version":
        return key
    try:
        return version_key(Version(run.environment.torch or "")) + key
    except (InvalidVersion, struct.error):
        raise InputError(
            f"environment.torch: the track {run.track!r} is ordered by version, so its runs need a torch"
            f" version such as 2.13.0, not {run.environment.torch!r}"
        ) from None


def version_key(version: Version) -> bytes:
    """PEP 440's order. Builds of one version (+cpu, +git1a2b) tie, and so fall back on time."""
    release = (version.release + (0,) * _RELEASE_PARTS)[:_RELEASE_PARTS]
    if version.pre:
        stage = (_STAGES[version.pre[0]], version.pre[1])
    else:
        stage = (0 if version.is_devrelease and version.post is None else _FINAL, 0)
    post = 0 if version.post is None else version.post + 1
    return struct.pack(
        ">9I", version.epoch, *release, *stage, post, _LAST if version.dev is None else version.dev
    )


def identity(run: Run) -> bytes:
    """Equal for shards and reruns of one clean commit, and for a run and the rerun that confirms it."""
    environment = run.environment
    if run.commit and not run.commit.dirty:
        build = (environment.torch, environment.torch_commit, environment.python_minor)
        parts: tuple[str | None, ...] = ("commit", run.commit.sha, *build)
    else:
        parts = ("run", run.confirms or run.id)
    return hashlib.sha256("\n".join(part or "" for part in parts).encode()).digest()[:16]
