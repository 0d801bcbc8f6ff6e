"""The CPU time and memory of this process."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import sys
from pathlib import Path


def cpu_seconds() -> float:
    """With that of its subprocesses: compilers that have ended, and Triton's workers, which have not."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    ended = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return ended + _ticks_below(str(os.getpid())) / os.sysconf("SC_CLK_TCK")


def _ticks_below(pid: str) -> int:
    ticks = 0
    with contextlib.suppress(OSError):  # it may end meanwhile
        for listing in Path("/proc", pid, "task").glob("*/children"):
            for child in listing.read_text().split():
                fields = Path("/proc", child, "stat").read_bytes().rpartition(b")")[2].split()
                ticks += sum(map(int, fields[11:15])) + _ticks_below(child)
    return ticks


def waited_seconds() -> dict[str, float]:
    """By thread: how long it has been ready to run, with no core to run on."""
    waits = {}
    for thread in Path("/proc/self/task").glob("*"):
        with contextlib.suppress(OSError):
            waits[thread.name] = int((thread / "schedstat").read_text().split()[1]) / 1e9
    return waits


def reset_peak_rss() -> None:
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_rss_bytes() -> int:
    with contextlib.suppress(OSError):
        peak = re.search(rb"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_bytes())
        if peak:
            return int(peak[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def volunteer_for_oom_kill() -> None:
    """So that the kernel ends the sample, and not the command that would store it."""
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
