"""Each metric's name, unit, kind and default threshold."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Unit = Literal["s", "bytes", "bytes/s", "count", "ratio", ""]
# time: noisy, and tied to the hardware. calls: nearly exact within one Python minor version.
# count: exact. other: noisy, and tied to the hardware, but no duration.
Kind = Literal["time", "calls", "count", "other"]

# Idle machines vary by about 2%; nobody acts on less than 5%.
NOTICEABLE = 0.05
# Harmless changes move ops and calls by a few percent, so a rise of this size only warns.
SLIGHT = 0.01
ANY_RISE = 0.0


@dataclass(frozen=True)
class Metric:
    """`regression` and `warning` are relative changes for the worse; None never raises one."""

    name: str
    label: str
    unit: Unit = ""
    kind: Kind = "other"
    regression: float | None = None
    warning: float | None = None
    higher_is_better: bool = False
    signed: bool = False
    floor: float | None = None  # values below it are judged as equal to it


# The series that holds a case's worst status at each point, as an index into STATUSES.
STATUS = "status"
# The metric of the row that says a function is no longer compiled.
COMPILED_FUNCTIONS = "compiled_function_count"
# Among a sample's functions: the calls that could be charged to none.
UNCHARGED = "(other)"

# The two backends that are not torch.compile's.
EAGER_BACKEND = "none"
TORCHSCRIPT = "torchscript"

METRICS = {
    metric.name: metric
    for metric in (
        Metric("compile_time_s", "Compile time", "s", "time", regression=NOTICEABLE),
        Metric("dynamo_s", "Dynamo", "s", "time"),
        Metric("aot_autograd_s", "AOTAutograd", "s", "time"),
        Metric("inductor_s", "Inductor", "s", "time"),
        Metric("codegen_s", "Code generation", "s", "time"),
        Metric("backward_s", "Backward", "s", "time"),
        Metric("autotune_s", "Autotuning", "s", "time"),
        Metric("entire_frame_compile_time_s", "Frame time", "s", "time"),
        Metric("backend_compile_time_s", "Backend time", "s", "time"),
        Metric("graph_op_count", "Ops", "count", "count", warning=SLIGHT),
        Metric("graph_node_count", "Nodes", "count", "count"),
        Metric("guard_count", "Guards", "count", "count"),
        Metric("compile_count", "Compiles", "count", "count", regression=ANY_RISE),
        Metric("failed_compile_count", "Failed compiles", "count", "count", regression=ANY_RISE),
        Metric("recompile_count", "Recompiles", "count", "count", regression=ANY_RISE),
        Metric("recompile_limit_count", "Recompile limits hit", "count", "count", regression=ANY_RISE),
        Metric("graph_break_count", "Graph breaks", "count", "count", regression=ANY_RISE),
        Metric("kernel_count", "Kernels", "count", "count"),
        Metric("cache_hit_count", "Cache hits", "count", "count", higher_is_better=True),
        Metric("python_calls", "Python calls", "count", "calls", regression=NOTICEABLE, warning=SLIGHT),
        Metric("first_call_s", "First call", "s", "time"),
        Metric("cpu_time_s", "CPU time", "s", "time"),
        Metric("peak_rss_bytes", "Peak memory", "bytes"),
        Metric("peak_device_bytes", "Peak device memory", "bytes"),
        Metric("run_time_s", "Run time", "s", "time", regression=NOTICEABLE),
        Metric("run_time_deviation_s", "Run time: deviation", "s", "time"),
        Metric("run_forward_s", "Run time, forward", "s", "time"),
        Metric("run_forward_deviation_s", "Run time, forward: deviation", "s", "time"),
        Metric("run_backward_s", "Run time, backward", "s", "time"),
        Metric("run_backward_deviation_s", "Run time, backward: deviation", "s", "time"),
        Metric("eager_time_s", "Eager time", "s", "time"),
        Metric("eager_time_deviation_s", "Eager time: deviation", "s", "time"),
        Metric("eager_forward_s", "Eager time, forward", "s", "time"),
        Metric("eager_forward_deviation_s", "Eager time, forward: deviation", "s", "time"),
        Metric("eager_backward_s", "Eager time, backward", "s", "time"),
        Metric("eager_backward_deviation_s", "Eager time, backward: deviation", "s", "time"),
        Metric("run_wait_share", "Run time: share spent waiting for a core"),
        Metric("eager_wait_share", "Eager time: share spent waiting for a core"),
        Metric("bandwidth", "Bandwidth", "bytes/s", higher_is_better=True),
        Metric("thread_count", "Threads", "count", "count"),
        # From PyTorch's own benchmarks. The latency is a difference of two times, so it can be negative.
        Metric("compilation_latency", "Compilation latency", "s", "time", regression=NOTICEABLE, signed=True),
        Metric(
            "compile_time_instruction_count",
            "Instructions",
            "count",
            "calls",
            regression=NOTICEABLE,
            warning=SLIGHT,
        ),
        Metric("instruction_count", "Instructions", "count", "calls", regression=NOTICEABLE, warning=SLIGHT),
        Metric("speedup", "Speed-up", "ratio", regression=NOTICEABLE, higher_is_better=True),
        Metric("abs_latency", "Latency (ms)", "", "time", regression=NOTICEABLE),
        Metric("compression_ratio", "Memory compression", "ratio", higher_is_better=True),
        Metric("eager_peak_mem", "Eager peak memory (GB)"),
        Metric("dynamo_peak_mem", "Compiled peak memory (GB)"),
        Metric("calls_captured", "Calls captured", "count", "count", warning=SLIGHT),
        Metric("unique_graphs", "Graphs", "count", "count", regression=ANY_RISE),
        Metric("graph_breaks", "Graph breaks", "count", "count", regression=ANY_RISE),
        Metric("unique_graph_breaks", "Distinct graph breaks", "count", "count"),
    )
}

PHASES = ("dynamo_s", "aot_autograd_s", "inductor_s", "codegen_s", "backward_s", "autotune_s")

_STEP_TIMES = {
    "run_wait_share": [name for name in METRICS if name.startswith("run_") and name.endswith("_s")]
    + ["bandwidth"],
    "eager_wait_share": [name for name in METRICS if name.startswith("eager_") and name.endswith("_s")],
}

# The metrics whose growth exponent is a series of its own.
EXPONENT_OF = ("compile_time_s", "graph_op_count", "python_calls")
_EXPONENT = "_exponent_"


def metric_named(name: str) -> Metric:
    """Any other name is plotted as it is, with the unit that its suffix suggests."""
    if name in METRICS:
        return METRICS[name]
    grown, _, param = name.partition(_EXPONENT)
    if param and grown in EXPONENT_OF:
        # Linear turning quadratic is +100%. Anything up to linear is harmless.
        label = f"{METRICS[grown].label}: exponent in {param}"
        return Metric(name, label, "", METRICS[grown].kind, regression=0.5, warning=0.2, floor=1.0)
    if name.endswith("_s"):
        return Metric(name, name, "s", "time", signed=True)
    return Metric(name, name, "bytes" if name.endswith("_bytes") else "", signed=True)


def undisturbed(metrics: Mapping[str, float]) -> Mapping[str, float]:
    """A sample's metrics, less the step times that were taken while its threads had to wait for a core.

    Threads that meet after every operation then take up to a thousand times as long.
    """
    if "run_wait_share" not in metrics and "eager_wait_share" not in metrics:
        return metrics
    spoilt = {name for flag, names in _STEP_TIMES.items() if flag in metrics for name in names}
    return {name: value for name, value in metrics.items() if name not in spoilt}


def exponent_metric(metric: str, param: str) -> str:
    return f"{metric}{_EXPONENT}{param}"
