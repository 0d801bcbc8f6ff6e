"""Turns what a measured process handed over into a sample."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracker.compiles import compile_kind, metrics_of
from tracker.document import Finding, Sample, Status
from tracker.fields import MAX_NESTING
from tracker.redaction import without_credentials

Event = dict[str, Any]
MAX_MESSAGE = 2_000
MAX_STACK = 30_000
_RESUMED = re.compile(r"(?:torch_dynamo_resume_in_|<resume in )+(.*?)(?:_at_\d+|>)+")
# What differs between two reports of one cause: the compile's id, folders, and the addresses of objects.
_COMPILE_ID = re.compile(r"^\d+/\d+(_\d+)?: ")
_PATH = re.compile(r"(?<![\w/:])/[^\s'\":]{1,1000}\.py\b")
_PADDING = re.compile(r"(?<=\S) {3,}(?=#)")
_INSTALLED = re.compile(r"^.*/(site|dist)-packages/")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+|(?<=, )\d{12,}(?=\))")


def read_events(file: Path) -> list[Event]:
    """A process that wrote none has no file, and one that was killed may have left half a line."""
    events = []
    with suppress(FileNotFoundError), file.open("rb") as lines:
        for line in lines:
            with suppress(ValueError):
                event = json.loads(line)
                events.append(event if event["event"] == "calls" else storable(event))
    return events


def storable(value: Any, depth: int = 0) -> Any:
    """Without what a run document refuses: lone surrogates, NUL, NaN, huge numbers, deep nesting."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode().replace("\0", "\\0")
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, dict | list) and depth >= MAX_NESTING - 1:
        return json.dumps(value)
    if isinstance(value, dict):
        return {storable(key): storable(item, depth + 1) for key, item in value.items()}
    return [storable(item, depth + 1) for item in value] if isinstance(value, list) else value


def of_kind(events: Iterable[Event], *kinds: str) -> list[Event]:
    return [event for event in events if event["event"] in kinds]


def sample_from_events(
    events: Sequence[Event],
    status: Status = "ok",
    message: str | None = None,
    stack: str | None = None,
    roots: Sequence[Path] = (),
) -> Sample:
    """`recompile_count` needs a `first_step` event, which only a workload's sample has.

    Findings name files from the first of `roots` that holds them, so that checkouts compare.
    """
    compiles = [event["record"] for event in of_kind(events, "compile")]
    metrics = metrics_of(compiles)
    graph_breaks = _findings(of_kind(events, "graph_break"), roots, "file", "line")
    metrics["graph_break_count"] = len(graph_breaks)
    limits = len(of_kind(events, "recompile_limit"))
    metrics["recompile_limit_count"] = max(metrics["recompile_limit_count"], limits)
    counts = of_kind(events, "counts")
    metrics["cache_hit_count"] = sum(event["cache_hits"] for event in counts)
    if (kernels := sum(event["kernels"] for event in counts)) or "inductor_s" in metrics:
        metrics["kernel_count"] = kernels
    for position, event in enumerate(events):
        if event["event"] == "first_step":
            later = [compile_kind(later["record"]) for later in of_kind(events[position:], "compile")]
            metrics |= {"recompile_count": later.count("forward")}
        metrics |= event.get("metrics", {})
    recompiles = of_kind(events, "recompile", "recompile_limit")
    return Sample(
        status=status,
        message=shortened(message, MAX_MESSAGE),
        stack=shortened(stack, MAX_STACK),
        metrics={name: value for name, value in metrics.items() if value is not None},
        compiles=compiles,
        graph_breaks=graph_breaks,
        recompiles=_findings(recompiles, roots, "file", "line", "reason"),
    )


def shortened(text: str | None, most: int) -> str | None:
    """Fit to be stored, and cut in the middle: causes come first or last."""
    if not text:
        return None
    clean: str = without_credentials(storable(text)).strip()
    return clean if len(clean) <= most else f"{clean[: most // 2]}\n[...]\n{clean[-most // 2 :]}"


def project_path(file: str, roots: Sequence[Path]) -> str:
    path = Path(_INSTALLED.sub("", file))
    return str(next((path.relative_to(root) for root in roots if path.is_relative_to(root)), path))


def _findings(events: Iterable[Event], roots: Sequence[Path], *identity: str) -> list[Finding]:
    """One for each identity. Dynamo meets a break again in each frame on the way down to it."""
    findings: dict[tuple[Any, ...], Finding] = {}
    for event in events:
        reason = _ADDRESS.sub("", _COMPILE_ID.sub("", event["reason"]))
        reason = _PADDING.sub("  ", _PATH.sub(lambda path: project_path(path[0], roots), reason))
        resumed = _RESUMED.fullmatch(event.get("function") or "")
        finding = Finding(
            reason=shortened(reason, MAX_MESSAGE) or "torch gave no reason",
            file=project_path(event["file"], roots) if event.get("file") else None,
            line=line if (line := event.get("line") or 0) > 0 else None,
            function=resumed[1] if resumed else event.get("function"),
            count=0,
        )
        findings.setdefault(tuple(getattr(finding, name) for name in identity), finding).count += 1
    return list(findings.values())
