"""Run documents for tests."""

import uuid
from datetime import UTC, datetime, timedelta

from tracker.document import Run

START = datetime(2026, 1, 1, tzinfo=UTC)


def make_result(workload="rnn", params=None, samples=None, **fields):
    """A sample may be given as its compile time, its metrics, or in full (with a `status` or `metrics`)."""

    def sample(given):
        if not isinstance(given, dict):
            return {"metrics": {"compile_time_s": given}}
        return given if {"status", "metrics", "compiles"} & given.keys() else {"metrics": given}

    samples = [sample(given) for given in ([1.0] if samples is None else samples)]
    return {
        "workload": workload,
        "params": params or {},
        "device": "cpu",
        "cache": "cold",
        "samples": samples,
    } | fields


def make_document(hour=0, results=None, **fields):
    return {
        "id": str(uuid.uuid4()),
        "started_at": (START + timedelta(hours=hour)).isoformat(),
        "machine": {"name": "box"},
        "environment": {"torch": "2.13.0", "python": "3.11.7"},
        "results": results or [make_result()],
    } | fields


def make_run(hour=0, results=None, **fields):
    return Run.model_validate(make_document(hour, results, **fields))
