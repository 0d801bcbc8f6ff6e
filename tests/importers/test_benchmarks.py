import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.logs import metric_by_sample, read_run
from tracker.errors import InputError

HEADER = "dev,name,batch_size,speedup,compilation_latency,calls_captured\n"
MODELS = (
    HEADER + "cuda,bert,16,1.512345,41.250000,1312\ncuda,bert,16,1.5,-0.75,1312\ncuda,vit,8,1.25,20.5,400\n"
)
COUNTS = "loop,compile_time_instruction_count,3000000123,0.1\n\n\nsums,instruction_count,42000,0.1\n"


def read(text, **options):
    return read_run(text.encode(), date="2025-03-01", **options)


def test_rows_of_one_model_are_its_samples():
    bert, vit = read(MODELS).results
    assert (bert.workload, bert.device, bert.all_params, vit.workload) == (
        "bert",
        "cuda",
        {"batch_size": 16},
        "vit",
    )
    assert bert.values("compilation_latency") == [41.25, -0.75]
    assert vit.samples[0].metrics == {"speedup": 1.25, "compilation_latency": 20.5, "calls_captured": 400}


def test_a_row_of_zeros_is_a_failure_of_the_same_case():
    (failed,) = read(HEADER + "cuda,bert,0,0.0,0,0\n").results
    assert (failed.status, failed.samples[0].metrics) == ("error", {})
    assert failed.key == read(MODELS).results[0].key


def test_batch_sizes_and_set_ups_are_not_mixed():
    run = read(
        MODELS + "cuda,bert,32,1.1,50.5,1312\n", name="eager_huggingface_amp_training_cuda_performance"
    )
    assert [result.params.get("batch_size") for result in run.results] == [16, None, 32]
    assert (run.results[1].backend, run.results[1].params) == ("eager", {"dtype": "amp", "phase": "training"})


def test_accuracy_becomes_the_status():
    rows = "a,4,pass,2\nb,4,fail_accuracy,1\nc,0,OOM,0\nd,0,infra_error,0\n"
    run = read("name,batch_size,accuracy,graph_breaks\n" + rows)
    assert [result.status for result in run.results] == ["ok", "mismatch", "oom", "error"]
    assert metric_by_sample(run, "graph_breaks") == [2, None, None, None]


def test_instruction_counts_with_or_without_a_margin():
    assert [(result.workload, result.samples[0].metrics) for result in read(COUNTS).results] == [
        ("loop", {"compile_time_instruction_count": 3000000123}),
        ("sums", {"instruction_count": 42000}),
    ]
    assert read(COUNTS.replace(",0.1", "")) == read(COUNTS)


@pytest.mark.parametrize("clean", [MODELS, COUNTS], ids=["models", "counts"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Nightly results, March\n,,,\n" + text.replace("\n", "\n,,\n"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", "),
        lambda text: text.replace("1312", '"1,312"').replace("42000", '"42,000"'),
        lambda text: "".join(f",{line}\n" for line in text.splitlines()),
        lambda text: text.replace("cuda,vit", HEADER.upper() + "CUDA,vit"),
        lambda text: text.replace("captured\n", "captured,Remarks\n").replace("400\n", "400,slow\n"),
        lambda text: text.rstrip(),
    ],
)
def test_a_copy_as_a_spreadsheet_saves_it_is_the_same_run(clean, saved):
    assert read(saved(clean)) == read(clean)


def test_a_cut_row_is_left_out():
    notes = []
    assert read(MODELS + "cuda,gpt,4,1.", notes=notes) == read(MODELS)
    assert "cut off in line 5" in notes[0]


@given(st.floats(-1e15, 1e15), st.sampled_from([",.", ";,", ";."]))
def test_any_number_comes_back(value, marks):
    text = f"{HEADER}cuda,bert,16,1.5,{value!r},3\n".translate(str.maketrans(",.", marks))
    assert metric_by_sample(read(text), "compilation_latency") == [value]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dev,name,batch_size,_compile.compile_inner,Scheduler.codegen\ncuda,a,1,2.0,3.0\n", "sibling"),
        (HEADER, "no rows"),
        (HEADER + "cuda,bert,16,nan,1,1\n", "line 2, 'speedup': 'nan'"),
        (HEADER + "cuda,bert,16,1,5,41,2,1312\n", "line 2 has a value under no column"),
        (HEADER + "cuda,,16,1.5,1,1\n", "line 2 has no name"),
        (HEADER + "cuda,bert,16,1.5,1,-3\n", "line 2: .*calls_captured cannot be negative"),
        (HEADER.replace(",", ";") + "cuda;bert;16;2;1,250;3\n", "'1,250' may have a decimal mark"),
        (COUNTS + "total,7\n\n", "line 5 should hold"),
    ],
)
def test_bad_input_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_it_needs_a_date():
    with pytest.raises(InputError, match="--date"):
        read_run(MODELS.encode())
