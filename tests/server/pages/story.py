"""A generated history in which one of everything happens."""

import hashlib
import random

from tests.factories import make_result, make_run

RUNS = 40
UPGRADE, EDIT, TIMEOUT, STEP = 10, 15, 20, 30
CULPRIT = "_inductor/ir.py:get_name"
# Markup for a page and for Plotly, the end of a script, and a template of each.
MARKUP = """</script><img src=x><a href="/x">y</a> &amp; %{x} {{7*7}}'"""


def sha(index):
    return hashlib.sha1(bytes([index])).hexdigest()


def story_runs():
    """The rnn gets 30% slower in Inductor at STEP. Two runs on another track have markup for every text."""
    noise = random.Random(0)
    for index in range(RUNS):
        results = [_rnn(index, size, layers, noise) for size in (16, 64, 256) for layers in (1, 2)]
        yield make_run(
            index,
            results,
            id=f"run-{index}",
            commit={"sha": sha(index), "repository": "git@example.com:team/model.git"},
            environment={
                "torch": "2.12.1" if index < UPGRADE else "2.13.0",
                "python": "3.11.7",
                "settings": {"TORCHINDUCTOR_MAX_FUSION_SIZE": "64" if index < STEP else "512"},
            },
        )
    for index in range(2):
        yield _marked_up(index)


def _rnn(index, size, layers, noise):
    seconds = size * layers / 16
    slower = 0.3 * seconds * (index >= STEP)

    def timed():
        dynamo, inductor = (part * noise.gauss(1, 0.005) for part in (seconds / 4, seconds * 3 / 4 + slower))
        record = {
            "co_name": "unroll",
            "entire_frame_compile_time_s": (dynamo + inductor) / layers,
            "inductor_compile_time_s": inductor / layers,
            "graph_op_count": 6 * size + 1,
        }
        again = record | {"recompile_reason": "tensor 'x' requires_grad mismatch"}
        return {"compiles": [record, again][:layers]}

    functions = {"_dynamo/symbolic_convert.py:step": int(seconds * 1e6), CULPRIT: size**2 + int(slower * 1e6)}
    counted = {"counted": True, "metrics": {"python_calls": sum(functions.values())}, "functions": functions}
    samples = [timed(), timed(), timed(), counted]
    if (index, size, layers) == (TIMEOUT, 256, 2):
        samples = [{"status": "timeout", "message": "no result after 20 s", "stack": "in fuse_nodes"}]
    source = {"source": "my rnn.py", "source_hash": "old" if index < EDIT else "new"}
    return make_result("rnn", {"T": size, "layers": layers}, samples, **source)


def _marked_up(index):
    finding = {"reason": MARKUP, "file": MARKUP, "function": MARKUP}

    def result(size):
        sample = {
            "metrics": {"compile_time_s": size, "graph_break_count": index, "python_calls": size * 10**index},
            "compiles": [
                dict.fromkeys(["co_name", "co_filename", "recompile_reason", "fail_reason"], MARKUP)
            ],
            "functions": {MARKUP: size * 1000 * 10**index},
            "graph_breaks": [finding] * index,
        }
        sample["metrics"][MARKUP] = 1
        return make_result(MARKUP, {MARKUP: size, "text": MARKUP}, [sample], backend=MARKUP)

    return make_run(
        index - 10,
        [result(1), result(2)],
        id=f"markup-{index}",
        track=MARKUP,
        machine={"name": MARKUP, MARKUP: MARKUP},
        environment={"name": MARKUP, "torch": f"{index}{MARKUP}", "settings": {MARKUP: MARKUP * index}},
        commit={"sha": f"<b>{index}</b>", "subject": MARKUP, "repository": "javascript:void(0)//a/b"},
    )
