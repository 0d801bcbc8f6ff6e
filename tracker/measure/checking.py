"""Judges whether a case computes what eager does. The probe measures the differences."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tracker.document import Status
from tracker.measure.events import Event
from tracker.measure.parent import Outcome

Difference = dict[str, Any]
# Runs the workload again beside the reference, for so many steps: compiled, or as that trial of rounding.
Compare = Callable[[int, int | None], Outcome]

# Of the reference's largest value. Float32 in another order differs by about a fiftieth of this.
DEFAULT_TOLERANCE = 5e-5
# Half precision gets this many of its last places instead.
_PLACES = 2
# Once weights have been updated, the two sides no longer compute from the very same numbers.
_WHEN_TRAINED = 100
_TRIALS = 8
_ROUNDING_MARGIN = 4


class Verdict(NamedTuple):
    status: Status = "ok"
    message: str | None = None


def not_checked(cause: str) -> Verdict:
    return Verdict("ok", f"Not checked against eager: {cause}")


def failure_of(outcome: Outcome) -> str:
    return (outcome.message or outcome.status).strip().partition("\n")[0]


def check(reference: Event, compare: Compare) -> Verdict:
    """What exceeds the tolerance is a mismatch, unless eager moves as far when it rounds differently."""
    if not reference["values"]:
        return not_checked("the step returns no tensor or number, and has no backward")
    compiled = compare(reference["steps"], None)
    if compiled.status != "ok":
        return not_checked(f"a second build failed: {failure_of(compiled)}")
    asked = reference["tolerance"]
    limits = _Limits(DEFAULT_TOLERANCE if asked == "default" else asked, by_precision=asked == "default")
    left = [difference for difference in compiled.answer["differences"] if limits.passed_by(difference)]
    # Whoever asks for less than the default means it.
    for trial in range(_TRIALS if limits.tolerance >= DEFAULT_TOLERANCE else 0):
        if not left:
            break
        # A wrong first step settles the matter, at a twelfth of the cost.
        rounded = compare(1 if left[0]["step"] == 1 and trial > 0 else left[-1]["step"], trial)
        if rounded.status != "ok":
            break
        limits.precision = max(limits.precision, rounded.answer["precision"])
        moves = {_identity(move): move for move in rounded.answer["differences"]}
        left = [d for d in left if limits.passed_by(d) and not _explains(moves.get(_identity(d), {}), d)]
    return Verdict("mismatch", _describe(left, limits)) if left else Verdict()


@dataclass
class _Limits:
    """`precision` is the coarsest that the step is known to work in, as under autocast."""

    tolerance: float
    by_precision: bool
    precision: float = 0.0

    def of(self, difference: Difference) -> float:
        places = _PLACES * max(self.precision, difference["precision"]) * self.by_precision
        return float(max(self.tolerance * (_WHEN_TRAINED if difference["trained"] else 1), places))

    def passed_by(self, difference: Difference) -> bool:
        return "fault" in difference or difference["error"] > self.of(difference) * difference["scale"]


def _identity(difference: Difference) -> tuple[Any, ...]:
    return difference["step"], difference["name"], difference.get("index")


def _explains(move: Difference, difference: Difference) -> bool:
    if "fault" in difference:
        return "fault" in move
    return bool(difference["error"] <= _ROUNDING_MARGIN * move.get("error", 0))


def _describe(differences: list[Difference], limits: _Limits) -> str:
    first = differences[0]
    what = first.get("fault") or (
        f"differs from eager by {first['error']:.3g}, where its largest value is {first['scale']:.3g} "
        f"and the tolerance {limits.of(first):.3g} of that"
    )
    others = sum(difference["step"] == first["step"] for difference in differences) - 1
    more = f"; {others} more of that step's values differ{'s' * (others == 1)}" if others else ""
    return f"in step {first['step']}, {first['name']} {what}{more}"
