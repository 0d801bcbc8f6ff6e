"""How far one recorded step is from the eager one, value by value."""

from __future__ import annotations

import math
from typing import Any, Dict, Iterator

import torch

Kept = Dict[str, Any]


def differences(eager: dict[str, Any], other: dict[str, Any], gradients: bool) -> Iterator[dict[str, Any]]:
    """Each has a `name`, the largest absolute `error`, and the `scale` that it is to be held against.

    A difference that is no matter of degree has a `fault` instead of an error.
    """
    returned = eager["returned"]
    largest = max(map(_scale, returned.values()), default=0.0)
    for name, kept in returned.items():
        yield {"name": name, **_difference(kept, other["returned"].get(name), 0 if _scale(kept) else largest)}
    for name in other["returned"].keys() - returned.keys():
        yield {"name": name, "fault": "is returned only when compiled"}
    # A backward that was traced into the graph does not reach the engine.
    if gradients and len(eager["passes"]) == len(other["passes"]):
        for ours, theirs in zip(eager["passes"], other["passes"]):
            yield from _gradient_differences(ours, theirs)


def _gradient_differences(eager: list[Kept], other: list[Kept]) -> Iterator[dict[str, Any]]:
    largest = max(map(_scale, eager), default=0.0)
    for index, kept in enumerate(eager):
        alike = [candidate for candidate in other if candidate["shape"] == kept["shape"]]
        # Weights that began equal, as biases do, are told apart by their gradients.
        same = [candidate for candidate in alike if candidate["of"] == kept["of"]] or alike
        zeros = {**kept, "values": torch.zeros_like(kept["values"])}
        found = [_difference(kept, candidate, largest) for candidate in same or [zeros]]
        nearest = min(found, key=lambda difference: difference.get("error", math.inf))
        yield {"name": f"the gradient of a {list(kept['shape'])} tensor", "index": index, **nearest}


def _difference(eager: Kept, other: Kept | None, beside: float) -> dict[str, Any]:
    """What is all but zero `beside` the values around it holds only their rounding errors."""
    if other is None:
        return {"fault": "is missing"}
    if other["shape"] != eager["shape"] or other["values"].shape != eager["values"].shape:
        return {"fault": f"has the shape {list(other['shape'])}, not {list(eager['shape'])}"}
    ours, theirs = eager["values"].double(), other["values"].double()
    alike = (ours == theirs) | (ours.isnan() & theirs.isnan())
    errors = (ours - theirs)[~alike].abs()
    if not errors.isfinite().all():
        return {"fault": "has NaN or infinity in other places"}
    error = float(errors.max()) if errors.numel() else 0.0
    floor = beside * min(eager["precision"], torch.finfo(torch.float32).eps)
    return {"error": error if error > floor else 0.0, "scale": _scale(eager), "precision": eager["precision"]}


def _scale(kept: Kept) -> float:
    """The largest magnitude, leaving out what masks fill in: infinity, or the least number there is."""
    sizes = kept["values"].double().abs()
    filler = torch.finfo(kept["values"].dtype).max / 2 if kept["precision"] else math.inf
    sizes = sizes[sizes < filler]
    return float(sizes.max()) if sizes.numel() else 0.0
