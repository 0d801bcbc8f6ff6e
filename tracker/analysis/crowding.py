"""How much of a core other processes left to a measurement."""

from tracker.document import Sample

# With less, a compile takes a quarter longer or more, far past any threshold.
_STARVED = 0.8
_LEAST_SHARE = 0.1


def core_share(cores: int, load: float, cpu_time_s: float | None, first_call_s: float | None) -> float:
    """Under a CPU quota the load is that of more cores than ours, so what it really got counts too."""
    least = cpu_time_s / first_call_s if cpu_time_s and first_call_s else _LEAST_SHARE
    return min(max(cores - load, least), 1.0)


def mark_if_starved(sample: Sample, cores: int | None) -> None:
    if cores and sample.load:
        times = sample.metrics.get("cpu_time_s"), sample.metrics.get("first_call_s")
        sample.under_load |= core_share(cores, sample.load, *times) < _STARVED
