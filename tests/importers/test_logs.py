import gzip
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.logs import DATED, glog, log_line, metric_by_sample, read_all, read_run, record, trace_line
from tracker.compiles import metrics_of
from tracker.document import parse_run
from tracker.errors import InputError, TooLargeError
from tracker.importers import processes
from tracker.importers.packing import json_pieces
from tracker.importers.reprs import parse_fields

DATE = "2025-03-01"


def only_sample(run):
    ((sample,),) = (result.samples for result in run.results)
    return sample


def test_the_log_and_the_trace_that_torch_writes_agree_with_torch(written):
    (trace,) = written.trace_directory.iterdir()
    from_log, from_trace = read_run(written.log.read_bytes()), read_run(trace.read_bytes())
    for run in (from_log, from_trace):
        metrics = only_sample(run).metrics
        assert (metrics["compile_count"], metrics["failed_compile_count"], metrics["graph_op_count"]) == (
            5,
            1,
            8,
        )
        assert metrics["entire_frame_compile_time_s"] == pytest.approx(written.frame_seconds)
        assert metrics["backward_s"] > 0
        assert metrics == pytest.approx(metrics_of(only_sample(run).compiles))
        assert run.environment.torch == written.torch
        assert 1 < len(run.configs) < 10
        assert (run.machine.name, run.results[0].device, run.results[0].cache) == ("unknown",) * 3
    assert only_sample(from_log).compiles == only_sample(from_trace).compiles
    assert 'it\'s "bad"\nsecond (line, x=1' in only_sample(from_log).compiles[-1]["fail_reason"]
    assert len(from_trace.environment.torch_commit) == 40
    assert parse_run(b"".join(json_pieces(from_trace))) == from_trace


@pytest.mark.other_torch
def test_what_older_releases_write(written_by_old_torch):
    old = written_by_old_torch
    for path in [old.log, *old.trace_directory.glob("*")]:
        run = read_run(path.read_bytes())
        metrics = only_sample(run).metrics
        assert (metrics["compile_count"], metrics["failed_compile_count"]) == (5, 1)
        assert metrics["compile_time_s"] >= old.frame_seconds
        assert run.environment.torch is None


@pytest.mark.parametrize(
    "prefix",
    [
        "",
        "# " + DATED,
        glog() + "[0/0_1] ",
        "[rank0]:" + glog(),
        "2025-03-01T10:00:00.1234567Z [default0]:[rank0]:" + glog(),
        "\x1b[36m" + glog() + "\x1b[0m",
        "Epoch 1:  50%|#####     |\r\tINFO:torch._utils_internal:",
        "2025-13-45 99:99:99 ",
    ],
)
def test_whatever_stands_before_a_record(prefix):
    run = read_run(b"starting\n" + log_line(prefix) + b"done\n", date=DATE)
    assert only_sample(run).compiles == [record()]


CLEAN = b"title\n" + log_line() + log_line(frame_key="2", entire_frame_compile_time_s=2.0)
TRACE = trace_line() + b"\tpayload\n" + trace_line(frame_key="2")


@pytest.mark.parametrize("clean", [CLEAN, TRACE], ids=["log", "trace"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: b"\n" + data.replace(b"\n", b" \n\n"),
        lambda data: data.replace(b"\n", b"\x1b[0m\n"),
        lambda data: data.rstrip(),
        lambda data: b'{"lr": 0.1}\n\xff\xfe\n' + data,
        lambda data: b"x" * 700_000 + b"\n" + data,
        gzip.compress,
        lambda data: gzip.compress(data[:50]) + gzip.compress(data[50:]),
    ],
)
def test_a_copy_as_people_save_it_is_the_same_run(clean, saved):
    notes = []
    assert read_run(saved(clean), notes=notes) == read_run(clean)
    assert notes == []


def test_the_id_follows_the_content_and_the_labels():
    labels = [{}, {"date": DATE}, {"machine": "m"}, {"track": "t"}, {"device": "cuda"}, {"commit": "abc"}]
    runs = [read_run(CLEAN, **given) for given in labels] + [read_run(CLEAN + log_line())]
    assert len({run.id for run in runs}) == len(runs)


def test_dates_come_from_the_log_or_the_option():
    assert read_run(CLEAN).started_at == datetime(2023, 11, 6, 21, 54, 52, 138000, UTC)
    assert read_run(log_line("2025-03-01T10:00:00+02:00 ")).started_at == datetime(2025, 3, 1, 8, tzinfo=UTC)
    assert read_run(log_line(start_time=1.7e9)).started_at == datetime.fromtimestamp(1.7e9, UTC)
    assert read_run(CLEAN, date=DATE).started_at == datetime(2025, 3, 1, tzinfo=UTC)
    with pytest.raises(InputError, match="--date"):
        read_run(log_line(glog()))


@pytest.mark.parametrize(
    ("lines", "compiles"),
    [
        ([(f"[rank{rank}]:{DATED}", "1") for rank in (1, 0, 1)], [1, 2]),
        ([(glog(1), "1"), (glog(2), "1"), (glog(1), "1")], [2, 1]),
        ([(glog(7), "1"), ("[rank3]:" + glog(7), "2"), (glog(7), "3")], [3]),
        ([("[rank0]:" + glog(7), "1"), ("[rank1]:" + glog(7), "1"), ("[rank0]:" + glog(7), "2")], [2, 1]),
        ([(glog(2**46), "1"), (glog(2**45), "2"), (glog(2**44), "1")], [2, 1]),
    ],
    ids=["ranks", "pids", "rank only at times", "one pid on two hosts", "threads"],
)
def test_one_sample_a_process(lines, compiles):
    log = b"".join(log_line(prefix, frame_key=key) for prefix, key in lines)
    assert metric_by_sample(read_run(log, date=DATE)) == compiles


def test_a_trace_that_outlived_an_upgrade_gives_a_run_for_each_torch():
    runs = read_all(trace_line(1, pytorch_version="2.12.1") + trace_line(2, pytorch_version="2.13.0"))
    assert [run.environment.torch for run in runs] == ["2.12.1", "2.13.0"]


def test_payloads_are_no_records_and_an_old_backward_record_is_no_forward():
    backward = trace_line(event="bwd_compilation_metrics", inductor_compile_time_s=4.0)
    metrics = only_sample(
        read_run(trace_line() + b"\t" + trace_line() + b"\t" + log_line() + backward)
    ).metrics
    assert (metrics["compile_count"], metrics["backward_s"], metrics["compile_time_s"]) == (1, 4.0, 5.5)


@pytest.mark.parametrize("line", [log_line(), trace_line()], ids=["log", "trace"])
def test_a_cut_at_any_byte_gives_the_whole_records_and_says_so(line):
    for length in range(1, len(line) - 1):
        notes = []
        assert metric_by_sample(read_run(line * 2 + line[:length], notes=notes)) == [2]
        assert "line 3" in notes[0]


def test_a_cut_gzip_file_gives_what_it_holds():
    lines = b"".join(log_line(frame_key=str(key), guard_count=key**3) for key in range(300))
    packed, notes = gzip.compress(lines), []
    (count,) = metric_by_sample(read_run(packed[: len(packed) // 2], notes=notes))
    assert 100 < count < 200
    assert f"cut off in line {count + 1:.0f}" in notes[0]


def test_a_record_that_another_process_wrote_into_is_left_out():
    notes = []
    run = read_run(log_line() + log_line()[:-40] + log_line(graph_op_count=100), notes=notes)
    assert metric_by_sample(run, "graph_op_count") == [107]
    assert notes == ["left out 1 incomplete or damaged record(s), in line 2"]


@pytest.mark.parametrize("line", [log_line(), trace_line()], ids=["log", "trace"])
def test_a_log_copied_from_a_web_page_is_the_same_log(line):
    copied = line.replace(b" ", "\N{NO-BREAK SPACE}".encode())
    assert read_run(copied * 2) == read_run(line + copied) == read_run(line * 2)


def test_a_trace_copied_from_a_web_page_keeps_the_commit_of_torch(written):
    (trace,) = written.trace_directory.iterdir()
    copied = trace.read_bytes().replace(b" ", "\N{NO-BREAK SPACE}".encode())
    assert read_run(copied) == read_run(trace.read_bytes())


@pytest.mark.parametrize("start", [b"] x{", b"]", b"] {1, "])
def test_a_record_that_is_damaged_before_its_name_is_noted(start):
    notes = []
    run = read_run(trace_line() + trace_line().replace(b"] {", start, 1), notes=notes)
    assert metric_by_sample(run) == [1]
    assert notes == ["left out 1 incomplete or damaged record(s), in line 2"]


def test_nothing_is_evaluated(tmp_path):
    call = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    fields = f"co_name={call}, kind=<class 'a.B'>, ops={{'b', 'a'}}, none=set(), x=nan"
    text = f"{DATED}CompilationMetrics({fields})\n"
    expected = {"co_name": call, "kind": "<class 'a.B'>", "ops": ["a", "b"], "none": [], "x": "nan"}
    assert only_sample(read_run(text.encode())).compiles == [expected]
    assert not (tmp_path / "ran").exists()


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(st.from_regex(r"[a-z_]{1,8}", fullmatch=True), VALUES, min_size=1))
def test_any_printed_fields_come_back(fields):
    text = ", ".join(f"{name}={value!r}" for name, value in fields.items()) + ")"
    assert parse_fields(text + " trailing)", 0) == (fields, len(text))


@given(st.sampled_from([CLEAN, TRACE]), st.integers(0, 450), st.integers(0, 9), st.binary(max_size=9))
def test_damage_gives_a_storable_run_or_an_input_error(data, at, length, inserted):
    try:
        runs = read_all(data[:at] + inserted + data[at + length :])
    except InputError:
        return
    assert [parse_run(run.to_json()) for run in runs] == runs


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just some text\n", "no compile found"),
        (glog(level="V").encode() + b'{"str": ["a.py", 0]}\n', "trace holds no compile"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04\0\0", "unpack an archive"),
        (gzip.compress(CLEAN)[:-8] + bytes(8), "gzip data is damaged"),
        (b"\n" + log_line(graph_op_count=-1), "line 2: graph_op_count"),
        (log_line(entire_frame_compile_time_s=float("nan")), "line 1: entire_frame_compile_time_s"),
        (trace_line(guard_count=2**63), "guard_count must fit"),
        (log_line(entire_frame_compile_time_s=1e308) * 2, "finite"),
        (b"CompilationMetrics(a=\n" * 2000, "not whole"),
    ],
)
def test_bad_input_names_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_all(data)


def test_an_endless_line_and_a_gzip_bomb_are_refused():
    with pytest.raises(TooLargeError, match="line 2 is longer"):
        read_all(b"\n" + b"x" * 17 * 2**20)
    with pytest.raises(TooLargeError, match="500 times"):
        read_all(gzip.compress(b"\n" * 2**20) * 1000)
    assert metric_by_sample(read_run(trace_line() + b"\t" + b"x" * 17 * 2**20 + b"\n" + trace_line())) == [2]


def test_past_the_memory_budget_every_compile_still_counts(monkeypatch):
    monkeypatch.setattr(processes, "MAX_KEPT_BYTES", 20_000)
    notes = []
    sample = only_sample(read_run(trace_line() * 500, notes=notes))
    assert (sample.metrics["compile_count"], sample.metrics["compile_time_s"]) == (500, 750)
    unlisted = 500 - len(sample.compiles)
    assert 0 < unlisted < 500
    assert f"{unlisted} compiles" in sample.message
    assert f"last {unlisted} " in notes[0]
