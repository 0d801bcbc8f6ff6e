"""From a workload's default sweep and the user's params to the cases to measure."""

import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tracker.errors import InputError
from tracker.fields import canonical_param
from tracker.measure.workloads import Workload

MAX_CASES = 10_000
Axes = Mapping[str, Sequence[Any]]
_WORDS = {"true": True, "false": False}
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", list: "a list"}


@dataclass(frozen=True)
class Case:
    """It holds nothing of the probe that planned it, so any probe can measure it."""

    workload: Workload
    name: str
    params: dict[str, Any]
    defaults: dict[str, Any]
    source_hash: str
    backend: str | None = None
    mode: str | None = None

    @property
    def identity(self) -> str:
        params = {name: canonical_param(value) for name, value in self.params.items()}
        return json.dumps([str(self.workload.path), params, self.backend, self.mode], sort_keys=True)


@dataclass(frozen=True)
class Offer:
    """What a workload file says of itself. An `open` one takes params of any name."""

    name: str
    grids: list[dict[str, list[Any]]]
    defaults: dict[str, Any]
    required: list[str]
    names: list[str]
    open: bool

    @property
    def params(self) -> list[str]:
        swept = [name for grid in self.grids for name in grid] if self.open else []
        return list(dict.fromkeys([*self.names, *swept]))


def parse_params(options: Iterable[str]) -> dict[str, list[Any]]:
    """`T=16,64` as {"T": [16, 64]}."""
    axes: dict[str, list[Any]] = {}
    for option in options:
        name, _, values = (part.strip() for part in option.partition("="))
        texts = [text.strip() for text in values.split(",")]
        if not name or not all(texts):
            raise InputError(f"-p takes NAME=VALUE or NAME=V1,V2, not {option!r}")
        axes.setdefault(name, []).extend(map(_read_value, texts))
    return axes


def check_names(axes: Axes, offers: Sequence[Offer]) -> None:
    """With several workloads, a param goes to those that have it."""
    for name in axes:
        if not any(name in offer.params for offer in offers):
            valid = "; ".join(f"{offer.name} has: {', '.join(offer.params) or 'none'}" for offer in offers)
            raise InputError(f"there is no param {name!r}. {valid}")


def sweep(offer: Offer, axes: Axes) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """Each case's params, and apart from them those that are at their default."""
    given = {name: [_checked(offer, name, v) for v in axes[name]] for name in axes if name in offer.params}
    grids = [grid | given for grid in offer.grids]
    if sum(math.prod(map(len, grid.values())) for grid in grids) > MAX_CASES:
        raise InputError(f"{offer.name}: a sweep has at most {MAX_CASES:,} cases")
    cases: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
    for grid in grids:
        _check_grid(offer, grid)
        for values in itertools.product(*grid.values()):
            chosen = dict(zip(grid, values, strict=True))
            usual = {n: v for n, v in offer.defaults.items() if _key(chosen.get(n, v)) == _key(v)}
            params = {name: value for name, value in chosen.items() if name not in usual}
            cases.setdefault(_key([[name, params[name]] for name in sorted(params)]), (params, usual))
    return list(cases.values())


def _check_grid(offer: Offer, grid: Axes) -> None:
    for name, values in grid.items():
        if name not in offer.params:
            takes = ", ".join(offer.params) or "only the device"
            raise InputError(f"{offer.name}: PARAMS has {name!r}, but build takes {takes}")
        if not values:
            raise InputError(f"{offer.name}: {name} has no values")
    for name in offer.required:
        if name not in grid:
            raise InputError(f"{offer.name}: {name} needs a value: give -p {name}=VALUE, or put it in PARAMS")


def _checked(offer: Offer, name: str, value: Any) -> Any:
    examples = [example for grid in offer.grids for example in grid.get(name, [])]
    examples += [offer.defaults[name]] if name in offer.defaults else []
    if None in examples and (value is None or str(value).lower() in ("none", "null")):
        return None
    kinds = {type(example) for example in examples if example is not None}
    if not kinds or type(value) in kinds:
        return value
    if float in kinds and type(value) is int:
        return float(value)
    if int in kinds and type(value) is float and value.is_integer():
        return int(value)
    wanted = " or ".join(words for kind, words in _KINDS.items() if kind in kinds)
    raise InputError(f"{offer.name}: {name} takes {wanted}, not {value!r}")


def _read_value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError, OverflowError):
            if math.isfinite(value := number(text)):
                return value
    return _WORDS.get(text.lower(), text)


def _key(value: Any) -> str:
    return json.dumps(canonical_param(value))
