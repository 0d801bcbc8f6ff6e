"""The table of run times that `ctrack run` prints."""

import json
import re


def test_one_command_puts_the_backends_beside_the_library(ctrack):
    sizes = ("-p", "T=2", "-p", "dim=8", "-p", "backward=true", "--samples=1", "--no-count", "--device=cpu")
    printed = ctrack(
        "run", "unrolled_gru", *sizes, "--backend=none,torchscript", "--backend=aot_eager"
    ).stdout
    header, *rows = [
        re.split(r"  +", line) for line in printed.partition("One later step")[2].splitlines()[1:6]
    ]
    table = {row[1]: dict(zip(header, row, strict=True)) for row in rows}
    assert table.keys() == {"library", "loop, none (eager)", "loop, torchscript", "loop, aot_eager"}
    assert all(
        re.fullmatch(r"[\d.,]+ .?s ±\d+%", row[part])
        for row in table.values()
        for part in ("Forward", "Backward")
    )
    assert re.fullmatch(r"never|[\d,]+ steps?", table["loop, aot_eager"]["Break-even"])
    assert table["library"]["Break-even"] == table["loop, none (eager)"]["Break-even"] == "eager"
    results = json.loads(ctrack("export").stdout)["results"]
    assert [result["backend"] for result in results] == ["none", "torchscript", "aot_eager"] * 2
    eager = results[0]["samples"][0]["metrics"]
    assert (eager["compile_count"], "compile_time_s" in eager) == (0, False)
    assert eager["run_time_s"] == eager["eager_time_s"]


def test_the_library_rnn_is_not_shown_as_a_fast_compile(ctrack):
    case = ("-p", "cell=lstm", "-p", "allow_rnn=false", "-p", "backward=false", "--samples=1", "--no-count")
    lines = ctrack("run", "library_rnn", *case, "--backend=eager").stdout.splitlines()
    assert re.search(r"ok +nothing compiled", lines[1])
    assert not re.search(r"\d .?s\b", lines[1])
    assert "nothing compiled" in lines[5]
