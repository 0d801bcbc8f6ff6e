"""How much worse a metric may get: the defaults, overridden by [[thresholds]] in ctrack.toml."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from tracker.config import read_config
from tracker.metrics import metric_named

# Ordered from worst to best news.
Verdict = Literal["regression", "warning", "inconclusive", "improvement", "unchanged"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
Percent = Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)] | Literal["off"]


@dataclass(frozen=True)
class Rule:
    """`regression` and `warning` are fractions; `budget` is in the metric's own unit."""

    regression: float | None
    warning: float | None
    higher_is_better: bool
    budget: float | None = None
    floor: float | None = None

    @property
    def judges(self) -> bool:
        return (self.regression, self.warning, self.budget) != (None, None, None)

    def worsening(self, before: float, after: float) -> float:
        """The relative change, positive for the worse; infinite if it began at zero."""
        if self.floor is not None:
            before, after = max(before, self.floor), max(after, self.floor)
        rise = before - after if self.higher_is_better else after - before
        if rise == 0:
            return 0.0
        return rise / abs(before) if before else rise * float("inf")

    def severity(self, before: float, after: float) -> Literal["regression", "warning"] | None:
        """By size alone: whether the change is beyond noise is the caller's question."""
        worsening = round(self.worsening(before, after), 9)  # so that 1.00 to 1.05 is 5%
        if worsening <= 0:
            return None
        if self.regression is not None and worsening >= self.regression:
            return "regression"
        return "warning" if self.warning is not None and worsening >= self.warning else None

    def over_budget(self, value: float) -> bool:
        return self.budget is not None and self.worsening(self.budget, value) > 0


class Threshold(BaseModel):
    model_config = ConfigDict(extra="forbid")

    metric: str = Field(description="Any metric, built in or your own")
    workload: str | None = Field(None, description="Default: every workload")
    regression_percent: Percent | None = Field(None, description='Worse by this fails a gate, or "off"')
    warning_percent: Percent | None = Field(None, description='Worse by this is shown, or "off"')
    budget: float | None = Field(None, allow_inf_nan=False, description="A value past this is a regression")
    higher_is_better: bool | None = Field(None, description="For a metric such as throughput")

    def applied_to(self, rule: Rule) -> Rule:
        return replace(
            rule,
            regression=_fraction(self.regression_percent, rule.regression),
            warning=_fraction(self.warning_percent, rule.warning),
            budget=rule.budget if self.budget is None else self.budget,
            higher_is_better=rule.higher_is_better
            if self.higher_is_better is None
            else self.higher_is_better,
        )


class Thresholds(BaseModel):
    thresholds: list[Threshold] = []

    def rule(self, workload: str, metric: str) -> Rule:
        default = metric_named(metric)
        rule = Rule(default.regression, default.warning, default.higher_is_better, floor=default.floor)
        for scope in (None, workload):
            for threshold in self.thresholds:
                if (threshold.metric, threshold.workload) == (metric, scope):
                    rule = threshold.applied_to(rule)
        return rule


def load_thresholds(path: Path | None = None) -> Thresholds:
    return read_config(path, Thresholds)


def _fraction(percent: Percent | None, default: float | None) -> float | None:
    if percent is None:
        return default
    return None if percent == "off" else percent / 100
