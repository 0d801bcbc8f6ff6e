import json
import shlex
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.projects import Project, chain_files
from tracker.experiments.bisect import search
from tracker.experiments.repository import Repository

QUICK = ("--backend", "eager", "--samples", "1")


def test_32_take_at_most_5_tests():
    for first_bad in range(32):
        tested = []

        def test(index, first_bad=first_bad, tested=tested):
            tested.append(index)
            return "bad" if index >= first_bad else "good"

        assert list(search(32, test)) == [first_bad]
        assert len(tested) <= 5


@given(st.integers(0, 19), st.sets(st.integers(0, 18)))
def test_skipped_ones_widen_the_answer_only_when_they_touch_it(first_bad, broken):
    found = search(20, lambda i: "skipped" if i in broken else "bad" if i >= first_bad else "good")
    assert first_bad in found
    assert set(found[:-1]) <= broken
    assert found[-1] not in broken


def test_a_planted_commit_among_32(ctrack, tmp_path):
    """Past a commit that does not build, and a small regression that comes before the large one."""
    project = Project(tmp_path / "project")
    good = project.commit(chain_files() | {"builds": "true"})
    commits = [
        project.commit(
            chain_files(calls=200_000 * (index >= 21) + 5_000 * (index >= 3))
            | {"builds": "false" if index == 15 else "echo building"},
            subject=f"Change {index}",
        )
        for index in range(32)
    ]
    done = ctrack(
        "bisect",
        "chain.py",
        "--good",
        good,
        "--bad",
        "main",
        "--build",
        "sh builds",
        *QUICK,
        "--json",
        cwd=project.root,
    )
    found = json.loads(done.stdout)
    assert (found["first_bad"], found["subject"]) == (commits[21], "Change 21")
    assert found["comparisons"] <= 7
    assert [step["name"] for step in found["steps"] if step["outcome"] == "skipped"] == [commits[15]]
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (commits[-1], "")
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_a_merged_branch_is_searched_too(ctrack, tmp_path):
    project = Project(tmp_path)
    good = project.commit(chain_files())
    project.git("switch", "--create", "feature")
    planted = project.commit({"cost.py": "raise RuntimeError('planted')"}, "Break it")
    project.git("switch", "main")
    project.git("merge", "--no-ff", "--no-edit", "feature")
    done = ctrack("bisect", "chain.py", "--good", good, "--bad", "main", *QUICK, "--no-count")
    assert done.stdout.splitlines()[0] == f"First bad: {planted} Break it"


def test_interpreters(ctrack, tmp_path):
    cost = """
import os
EXTRA_CALLS = int(os.environ["EXTRA_CALLS"])
def wait():
    with open("compiled", "a") as file:
        print(EXTRA_CALLS, file=file)
"""
    Project(tmp_path).write(chain_files() | {"cost.py": cost})
    for name, calls in (("old", 0), ("middle", 100_000), ("new", 100_000)):
        (tmp_path / name).write_text(
            f'#!/bin/sh\nEXTRA_CALLS={calls} exec {shlex.quote(sys.executable)} "$@"\n'
        )
        (tmp_path / name).chmod(0o755)
    done = ctrack(
        "bisect", "chain.py", *(f"--python=./{name}" for name in ("old", "middle", "new")), *QUICK, "--json"
    )
    assert json.loads(done.stdout)["first_bad"] == "./middle"
    # The good end is timed, checked and counted once, for both comparisons.
    assert (tmp_path / "compiled").read_text().split().count("0") == 3


def test_ends_that_do_not_differ_are_refused(ctrack, tmp_path):
    project = Project(tmp_path)
    untimed = "".join(
        f'[[thresholds]]\nmetric = "{metric}"\nregression_percent = "off"\n'
        for metric in ("compile_time_s", "run_time_s")
    )
    good, bad = project.commit(chain_files() | {"ctrack.toml": untimed}), project.commit()
    done = ctrack("bisect", "chain.py", "--good", good, "--bad", bad, *QUICK, "--json", status=3)
    assert (done.stdout, "the two ends do not differ" in done.stderr) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--good main", 2, "give --good REF and --bad REF"),
        ("--python python3", 2, "two or more --python"),
        ("--good main --bad main~1", 2, "must be an ancestor"),
        ("--good main~1 --bad main --build false", 3, "does not build"),
    ],
)
def test_mistakes_are_refused_before_measuring(ctrack, tmp_path, arguments, status, message):
    project = Project(tmp_path)
    project.commit(chain_files())
    project.commit()
    assert message in ctrack("bisect", "chain.py", *arguments.split(), status=status).stderr


def test_only_our_abandoned_worktrees_are_forgotten(tmp_path):
    project = Project(tmp_path / "project")
    sha = project.commit()
    for name in ("ctrack-worktree", "the-users"):
        project.git("worktree", "add", "--detach", str(tmp_path / "gone" / name))
    shutil.rmtree(tmp_path / "gone")
    with Repository(project.root).worktree(sha):
        pass
    assert [line.split()[0].rpartition("/")[2] for line in project.git("worktree", "list").splitlines()] == [
        "project",
        "the-users",
    ]
