"""Log and trace lines in torch's formats, and a way to import them in this process."""

import io
import json

from tracker.importers.labels import Labels
from tracker.importers.reading import read_source
from tracker.importers.source import Source

DATED = "[2023-11-06 21:54:52,138] [0/0] torch._utils_internal: [INFO] "


def record(**fields):
    usual = {"frame_key": "1", "co_name": "step", "co_filename": "/src/model.py", "graph_op_count": 7}
    return usual | {"entire_frame_compile_time_s": 1.5, "fail_reason": None} | fields


def glog(writer=4242, level="I"):
    return f"{level}0102 13:02:08.211000 {writer} torch/_utils_internal.py:116] "


def log_line(prefix=DATED, **fields):
    arguments = ", ".join(f"{name}={value!r}" for name, value in record(**fields).items())
    return f"{prefix}CompilationMetrics({arguments})\n".encode()


def trace_line(writer=4242, rank=None, event="compilation_metrics", **fields):
    line = {event: record(**{"start_time": 1.7e9} | fields)} | ({} if rank is None else {"rank": rank})
    return f"{glog(writer, 'V')}{json.dumps(line)}\n".encode()


def read_all(data, name="job", notes=None, uploaded=False, **labels):
    source = Source(io.BytesIO(data).read, uploaded)
    note = (notes if notes is not None else []).append
    return [item.content for item in read_source(source, Labels(**labels), name, note)]


def read_run(data, **options):
    (run,) = read_all(data, **options)
    return run


def metric_by_sample(run, metric="compile_count"):
    return [sample.metrics.get(metric) for result in run.results for sample in result.samples]
