"""Charges helpers' calls to the functions of the compiler, or of the user, that caused them."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tracker.measure.events import storable
from tracker.metrics import UNCHARGED

_MAX_ROUNDS = 2_000


def charge_calls(
    calls: Sequence[int], owners: Sequence[str | None], edges: Sequence[Sequence[int]]
) -> dict[str, int]:
    """A profile knows only direct callers, so a helper's calls are shared out among those in proportion,
    and passed up again until they reach an owner. The result adds up to all calls, but for rounding."""
    size = len(calls)
    table = np.array(edges, dtype=np.int64).reshape(-1, 3)
    owned = np.array([owner is not None for owner in owners], dtype=bool)
    caller, callee, count = table[(table[:, 0] != table[:, 1]) & ~owned[table[:, 1]] & (table[:, 2] > 0)].T
    share = count / np.bincount(callee, count, size)[callee]
    moving, charged = np.array(calls, dtype=float), np.zeros(size)
    for _ in range(_MAX_ROUNDS):
        charged += moving * owned
        moving = np.bincount(caller, moving[callee] * share, size)
        if moving.sum() < 0.01:
            break
    totals: dict[str, float] = defaultdict(float)
    for owner, amount in zip(owners, charged.tolist(), strict=True):
        if owner is not None:
            totals[storable(owner)] += amount
    totals[UNCHARGED] = round(sum(calls) - charged.sum())
    ranked = sorted(totals.items(), key=lambda item: item[1], reverse=True)
    return {name: round(amount) for name, amount in ranked if round(amount) > 0}
