"""The route that compares two runs."""

from typing import Annotated

from fastapi import APIRouter, Query

from tracker.analysis.comparison_model import Comparison
from tracker.comparing import compare_named
from tracker.server.dependencies import BackendDep, ThresholdsDep

router = APIRouter(tags=["compare"])
Named = Annotated[str, Query(min_length=1, max_length=200, description="A run id or a track")]


@router.get("/compare")
def compare(backend: BackendDep, thresholds: ThresholdsDep, base: Named, head: Named) -> Comparison:
    """Judges HEAD against BASE. A track means its newest run, as BASE on the head's machine.

    When `compared` is 0, nothing could be compared, and a gate should not pass.
    """
    return compare_named(backend, base, head, thresholds)
