"""One alert per cause: which changes begin at one point."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Protocol, TypeVar


class Placed(Protocol):
    """A change at `sort_key`, which could as well begin anywhere from `earliest` to `latest`."""

    series_id: int
    sort_key: bytes
    earliest: bytes
    latest: bytes
    gradual: bool


Change = TypeVar("Change", bound=Placed)


def group_changes(changes: Sequence[Change]) -> list[tuple[bytes, list[Change]]]:
    """Each group with the sort key where it begins. Creep could begin anywhere, so it joins only creep."""
    return [
        group
        for gradual in (False, True)
        for group in _gather([change for change in changes if change.gradual == gradual])
    ]


def _gather(changes: list[Change]) -> list[tuple[bytes, list[Change]]]:
    """Noise puts one cause's changes a point or two apart: each goes to the likeliest place in its reach."""
    votes = Counter(change.sort_key for change in changes)
    keys = sorted(votes)
    reaches = [keys[bisect_left(keys, c.earliest) : bisect_right(keys, c.latest)] for c in changes]
    support = Counter(key for reach in reaches for key in reach)
    certain = {change.sort_key for change in changes if change.earliest == change.latest}
    within: dict[bytes, list[int]] = defaultdict(list)
    for index, reach in enumerate(reaches):
        for key in reach:
            within[key].append(index)
    groups = []
    taken: set[int] = set()
    for key in sorted(keys, key=lambda key: (key not in certain, -votes[key], -support[key], key)):
        free = [index for index in within[key] if index not in taken]
        if any(changes[index].sort_key == key for index in free):
            # Two changes of one series are two causes.
            free.sort(key=lambda index: (changes[index].sort_key == key, changes[index].sort_key))
            members = {changes[index].series_id: index for index in free}.values()
            taken.update(members)
            groups.append((key, [changes[index] for index in members]))
    return groups
