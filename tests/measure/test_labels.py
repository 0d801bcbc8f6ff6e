import json
from datetime import UTC, datetime

import pytest

from tests.projects import Project
from tracker.errors import InputError
from tracker.measure.labels import read_labels


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path / "project", branch="feature/x")


@pytest.fixture
def file(project):
    project.commit({"model.py": ""}, "Add a model")
    return project.root / "model.py"


def test_the_commit_and_branch_are_those_of_the_files_repository(project, file):
    (file.parent / "ctrack.db").write_text("untracked")
    labels = read_labels([file])
    assert (labels.track, labels.commit.sha) == ("feature/x", project.git("rev-parse", "HEAD"))
    assert (labels.commit.dirty, labels.commit.subject) == (False, "Add a model")
    assert (read_labels([]).commit, read_labels([]).track) == (None, "main")


def test_an_edit_or_an_untracked_workload_makes_it_dirty(file):
    (new := file.with_name("new.py")).write_text("")
    assert read_labels([new]).commit.dirty
    file.write_text("edited")
    assert read_labels([file]).commit.dirty


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        ("https://user:hunter2@example.com/a/b.git", "https://example.com/a/b.git"),
        ("https://hunter2@example.com/a/b?key=hunter2", "https://example.com/a/b"),
        ("hunter2@example.com:a/b.git", "example.com:a/b.git"),
    ],
)
def test_the_remote_has_no_credentials(project, file, url, stored):
    project.git("remote", "add", "origin", url)
    assert read_labels([file]).commit.repository == stored


@pytest.mark.parametrize(
    ("variables", "track"),
    [
        ({"GITHUB_REF": "refs/pull/12/merge"}, "pr-12"),
        (
            {"GITHUB_REF": "refs/heads/main", "GITHUB_HEAD_REF": "fix", "GITHUB_EVENT_PATH": "event.json"},
            "pr-5",
        ),
        ({"CI_MERGE_REQUEST_IID": "7"}, "pr-7"),
        ({"GITHUB_REF": "refs/heads/release/1", "BUILDKITE_PULL_REQUEST": "false"}, "release/1"),
        ({"GITHUB_REF": "refs/tags/v1"}, "main"),
    ],
)
def test_ci_names_the_track_of_a_detached_head(project, file, tmp_path, monkeypatch, variables, track):
    (tmp_path / "event.json").write_text(json.dumps({"pull_request": {"number": 5}}))
    project.git("checkout", "-q", "--detach")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert read_labels([file]).track == track


def test_options_outrank_git(file):
    labels = read_labels([file], track="nightly", commit="3f9c2ab", commit_time="2027-01-01T19:20:00+01:00")
    assert (labels.track, labels.commit.sha) == ("nightly", "3f9c2ab")
    assert labels.commit.time == datetime(2027, 1, 1, 18, 20, tzinfo=UTC)


def test_labels_that_cannot_be_stored_are_refused(file, tmp_path):
    with pytest.raises(InputError, match="--track"):
        read_labels([file], track="")
    with pytest.raises(InputError, match="needs a commit"):
        read_labels([], commit_time="2027-01-01")
    (other := Project(tmp_path / "other")).commit({"model.py": ""})
    with pytest.raises(InputError, match="several repositories"):
        read_labels([file, other.root / "model.py"])
