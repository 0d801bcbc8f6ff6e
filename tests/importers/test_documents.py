import gzip
import json

import pytest

from tests.factories import make_document, make_result
from tests.logs import read_all, read_run
from tracker.document import Run
from tracker.errors import InputError, TooLargeError

DOCUMENTS = [make_document(hour) for hour in range(3)]
RUNS = [Run.model_validate(document) for document in DOCUMENTS]
LINES = "".join(json.dumps(document) + "\n" for document in DOCUMENTS).encode()


@pytest.mark.parametrize("layout", [{}, {"indent": 2}, {"indent": 0, "sort_keys": True}])
def test_one_document_in_any_layout(layout):
    text = json.dumps(DOCUMENTS[0], **layout).encode()
    for data in (text, b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n"), gzip.compress(text)):
        assert read_run(data) == RUNS[0]


def test_one_a_line():
    assert read_all(LINES) == read_all(gzip.compress(LINES.replace(b"\n", b"\r\n\r\n"))) == RUNS


def test_options_replace_a_runs_labels_and_fill_a_cases():
    data = json.dumps(
        make_document(results=[make_result(device="unknown")], commit={"sha": "a", "dirty": True})
    )
    run = read_run(data.encode(), track="old", machine="big", commit="b", device="cuda")
    assert (run.track, run.machine.name, run.commit.sha, run.commit.dirty) == ("old", "big", "b", True)
    assert (run.results[0].device, run.environment.torch) == ("cuda", "2.13.0")
    with pytest.raises(InputError, match="workload: the document says 'rnn'"):
        read_run(data.encode(), workload="other")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (LINES + LINES[:90], "line 4: Invalid JSON"),
        (LINES + b'{"id": "x"}\n', "line 4: started_at"),
        (LINES + b'{"kind": "triage"}\n', "line 4: track"),
        (gzip.compress(LINES)[:-20], "cut off"),
        (json.dumps(DOCUMENTS).encode(), "JSON list"),
        (b"```\n" + LINES, "must begin with"),
    ],
)
def test_bad_input_names_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_all(data)


def test_an_uploaded_document_has_a_lower_limit():
    data = json.dumps(make_document(commit={"sha": "a", "subject": "x" * 17 * 2**20})).encode()
    assert read_run(data).commit.sha == "a"
    with pytest.raises(TooLargeError, match="16 MiB"):
        read_run(data, uploaded=True)
