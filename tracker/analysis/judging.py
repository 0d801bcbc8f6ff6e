"""Judges a series' levels by its rule: which changes are for the worse, and which of those were fixed."""

import math
from bisect import insort
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tracker.metrics import NOTICEABLE, SLIGHT
from tracker.thresholds import Rule, Verdict

_LEFT_WHEN_FIXED = 0.1
# Noise may excuse this much more of the rise, or a full recovery from a small one would often stay open.
_MOST_EXCUSED = 0.1
# In standard errors: creep and a passed budget are not steps, so the detector has not vouched for them.
_BEYOND_NOISE = 3.0
# Creep that pauses for this many points has ended.
_CREEP_PAUSE = 256
_SEVERITIES: tuple[Verdict, ...] = ("regression", "warning")


class Level(NamedTuple):
    """A stretch of a series, placed by sort keys (in hexadecimal) and run numbers."""

    value: float
    error: float
    points: int
    stepped: bool
    gradual: bool
    era: str | None  # only levels of one era can be compared
    first_run: int
    last_run: int
    first_key: str
    middle_key: str
    last_key: str
    # Noise leaves it open just where a step is.
    earliest_key: str
    latest_key: str


class Work(NamedTuple):
    """How much was compiled at a level."""

    failures: float = 0.0
    ops: float | None = None

    def is_less_than(self, other: "Work") -> bool:
        halved = self.ops is not None and bool(other.ops) and self.ops <= (other.ops or 0) / 2
        return halved or self.failures > other.failures


@dataclass
class Judged:
    """A change from the level `origin` to the level `end`, which counts as beginning at `at`."""

    verdict: Verdict
    at: Level
    last_good: Level | None
    origin: Level
    end: Level
    gradual: bool = False
    budget: float | None = None
    fixed_at: Level | None = None


def judge(levels: Sequence[Level], rule: Rule, work_at: Callable[[Level], Work]) -> list[Judged]:
    eras: dict[str | None, _Judge] = {}
    for level in levels:
        if level.era in eras:
            eras[level.era].advance(level)
        else:
            eras[level.era] = _Judge(level, rule, work_at)
    return [change for era in eras.values() for change in era.changes]


class _Judge:
    """Walks along levels that can be compared."""

    def __init__(self, first: Level, rule: Rule, work_at: Callable[[Level], Work]) -> None:
        self.rule, self.work_at = rule, work_at
        self.sign = -1 if rule.higher_is_better else 1
        self.changes: list[Judged] = []
        self.unfixed: list[Judged] = []  # the nearest to being fixed is last
        self.previous = first
        self.best = dict.fromkeys(_SEVERITIES, first)  # since the last change of that severity
        self.last_rise: tuple[Level, Level] | None = None  # the newest step that passed no threshold
        self.creep: Judged | None = None
        self.creep_pause = 0
        self.before_failures: Level | None = None
        self.over_budget = self._past_budget(first)
        if self.over_budget and rule.budget is not None:
            origin = first._replace(value=rule.budget)
            self._add_rise(Judged("regression", first, None, origin, first, budget=rule.budget))

    def advance(self, level: Level) -> None:
        previous, origin = self.previous, self._origin(level)
        fixed_one = self._settle_fixes(level)
        step = Judged("unchanged", level, previous, origin, level, level.gradual)
        if rise := self._rise(step):
            self._add_rise(rise)
        elif not self._extends_creep(level) and level.stepped:
            self._add_other(step, fixed_one)
        self.over_budget = self.over_budget and self.rule.over_budget(level.value)
        for severity, best in self.best.items():
            if self.rule.worsening(best.value, level.value) <= 0:
                self.best[severity] = level
        self.previous = level

    def _origin(self, level: Level) -> Level:
        """Once failed compiles work again, their time comes back, and that is no regression."""
        sound = self.before_failures
        if sound is None or self.work_at(level).failures > self.work_at(sound).failures:
            return self.previous
        self.before_failures = None
        self.best = dict.fromkeys(_SEVERITIES, sound)
        return sound

    def _rise(self, step: Judged) -> Judged | None:
        level = step.at
        sudden = None if level.gradual else self.rule.severity(step.origin.value, level.value)
        sudden = sudden if level.stepped else None
        if not self.over_budget and self._past_budget(level):
            self.over_budget = True
            step.verdict, step.budget, step.gradual = "regression", self.rule.budget, not level.stepped
            return step
        for severity, best in self.best.items():
            if sudden == severity:
                step.verdict = severity
                return step
            if (sudden or not self._creeping(level)) and self._crept(best, level) == severity:
                # At a window's edge nothing happened, so the newest small step is the better suspect.
                recent = self.last_rise and not level.stepped and self.last_rise[1].first_key > best.first_key
                last_good, at = self.last_rise if self.last_rise and recent else (self.previous, level)
                return Judged(severity, at, last_good, best, level, gradual=True)
        return None

    def _crept(self, best: Level, level: Level) -> Verdict | None:
        clear = abs(level.value - best.value) > _BEYOND_NOISE * math.hypot(best.error, level.error)
        return self.rule.severity(best.value, level.value) if clear else None

    def _past_budget(self, level: Level) -> bool:
        return self.rule.over_budget(level.value - self.sign * _BEYOND_NOISE * level.error)

    def _add_rise(self, rise: Judged) -> None:
        if self.changes and self.changes[-1].at is rise.at:
            self.changes.pop()  # the small step that now takes the blame
        self.changes.append(rise)
        insort(self.unfixed, rise, key=self._target)
        self.best["warning"] = rise.end
        if rise.verdict == "regression":
            self.best["regression"] = rise.end
        self.last_rise = None
        self.creep, self.creep_pause = rise if rise.gradual else None, 0

    def _creeping(self, level: Level) -> bool:
        if self.creep is None or self.creep.fixed_at or self.creep_pause >= _CREEP_PAUSE:
            return False
        return self.rule.worsening(self.creep.end.value, level.value) > 0

    def _extends_creep(self, level: Level) -> bool:
        """Creep that goes on is still one change."""
        if self.creep is None or not self._creeping(level):
            self.creep_pause += level.points
            return False
        self.creep.end, self.creep_pause = level, 0
        if self.rule.severity(self.creep.origin.value, level.value) == "regression":
            self.creep.verdict = "regression"
        self.best[self.creep.verdict] = self.best["warning"] = level
        self.unfixed.sort(key=self._target)
        return True

    def _add_other(self, step: Judged, fixed_one: bool) -> None:
        origin, level = step.origin, step.at
        worsening = self.rule.worsening(origin.value, level.value)
        if worsening > 0:
            self.last_rise = (self.previous, level)
        elif fixed_one:
            step.verdict = "improvement"
        elif worsening <= -NOTICEABLE or self.rule.severity(level.value, origin.value):
            work, earlier = self.work_at(level), self.work_at(origin)
            step.verdict = "inconclusive" if work.is_less_than(earlier) else "improvement"
            if work.failures > earlier.failures:
                self.before_failures = self.before_failures or origin
        if step.verdict != "unchanged" or abs(worsening) >= SLIGHT:
            self.changes.append(step)

    def _target(self, rise: Judged) -> float:
        """The level at which it is fixed, signed so that lower is better."""
        before, after = self.sign * rise.origin.value, self.sign * rise.end.value
        target = before * (1 - _LEFT_WHEN_FIXED) + after * _LEFT_WHEN_FIXED
        if rise.budget is None:
            return target if self.rule.floor is None else max(target, self.sign * self.rule.floor)
        past_threshold = rise.last_good and self.rule.severity(rise.origin.value, rise.end.value)
        return min(target, self.sign * rise.budget) if past_threshold else self.sign * rise.budget

    def _settle_fixes(self, level: Level) -> bool:
        count = len(self.unfixed)
        while self.unfixed:
            rise = self.unfixed[-1]
            size = abs(rise.end.value - rise.origin.value)
            excused = min(2 * math.hypot(rise.origin.error, level.error), _MOST_EXCUSED * size)
            excused = 0 if rise.budget is not None else excused + 1e-9 * size
            if self.sign * level.value > self._target(rise) + excused:
                break
            if self.work_at(level).is_less_than(self.work_at(rise.origin)):
                break
            self.unfixed.pop().fixed_at = level
        return len(self.unfixed) < count
