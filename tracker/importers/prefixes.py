"""What the text before a record says of the process that wrote it, and when."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

_LONGEST_PREFIX = 1_000
# torch writes [rank0]:, and torchrun --tee puts [default0]: before that.
_RANK = re.compile(r"\[(?:rank|default)([0-9]{1,9})\]")
_GLOG = re.compile(r"[VIWEC][0-9]{4} [0-9:]{8}\.[0-9]+ +([0-9]{1,20}) ")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:]{8}(?:[.,][0-9]+)?(?:Z|[-+][0-9]{2}:?[0-9]{2})?")
# Linux's largest process id. Before 2.5 torch wrote the thread's address there.
_MAX_PID = 2**22


class Origin(NamedTuple):
    rank: int | None = None
    pid: int | None = None
    thread: int | None = None
    time: datetime | None = None


def origin_of(prefix: str) -> Origin:
    prefix = prefix[-_LONGEST_PREFIX:]
    rank, writer = (
        int(found[-1]) if found else None for found in (_RANK.findall(prefix), _GLOG.findall(prefix))
    )
    pid, thread = (None, writer) if writer and writer > _MAX_PID else (writer, None)
    return Origin(rank, pid, thread, _time(prefix))


def _time(prefix: str) -> datetime | None:
    """The first date is a CI system's if there are two, and only that one has a zone."""
    found = _DATE.search(prefix)
    try:
        time = datetime.fromisoformat(found[0]) if found else None
    except ValueError:
        return None
    return time and time.replace(tzinfo=time.tzinfo or UTC)
