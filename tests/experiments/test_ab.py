import json
from dataclasses import replace

import pytest

from tests.projects import PULL_REQUESTS, TRANSFORMER, Project, chain_files, transformer_files
from tracker.experiments.ab import compare_sides, plan_cases
from tracker.experiments.repository import Repository
from tracker.experiments.sides import Experiment, Revision, Side, open_sides
from tracker.measure.options import Options
from tracker.measure.workloads import Workload
from tracker.thresholds import Thresholds

# What a busy test machine does to times must not decide a test of counts.
UNTIMED = Thresholds(
    thresholds=[{"metric": m, "regression_percent": "off"} for m in ("compile_time_s", "run_time_s")]
)


def test_pull_requests_against_a_transformer(ctrack, tmp_path):
    """Each is a case. The user's checkout, which an editable install points to, holds neither side's code."""
    project = Project(tmp_path / "project")
    unchanged = transformer_files(**dict.fromkeys(PULL_REQUESTS, TRANSFORMER))
    project.commit(
        unchanged | {"bench/train.py": "raise SystemExit('not the head')", ".gitignore": "_version.py"}
    )
    project.git("switch", "--create", "change")
    project.commit(transformer_files(**PULL_REQUESTS) | {".gitignore": "_version.py"})
    project.commit({"src/tiny/__init__.py": "from . import _version"})
    project.git("switch", "main")
    project.write({"src/tiny/__init__.py": "raise SystemExit('the checkout')", "src/tiny/_version.py": ""})
    before = project.git("status", "--porcelain", "--branch", "--ignored")

    arguments = (
        f"--base-ref main --head-ref change -p model={','.join(PULL_REQUESTS)} --backend eager --samples 1"
    )
    installed = {"PYTHONPATH": str(project.root / "src")}
    done = ctrack(
        "ab", "bench/train.py", *arguments.split(), "--json", cwd=project.root, env=installed, status=1
    )

    answer = json.loads(done.stdout)
    rows = {(row["params"]["model"], row["metric"]): row for row in answer["rows"]}
    failed = {key for key, row in rows.items() if row["verdict"] == "regression"}
    assert {("item", "graph_break_count"), ("counter", "recompile_count")} <= failed
    assert rows["lost", "compiled_function_count"]["note"] == "no longer compiled: forward in lost.py"
    assert rows["multiply", "graph_op_count"]["verdict"] == "warning"
    assert "multiply" not in dict(failed)
    [graph_break], recompile = answer["graph_breaks"], answer["recompiles"][0]
    assert graph_break["file"] == "src/tiny/item.py"
    assert ".item()" in PULL_REQUESTS["item"].splitlines()[graph_break["line"] - 1]
    assert (recompile["file"], "self.seen" in recompile["reasons"][0]) == ("src/tiny/counter.py", True)
    assert answer["pairs"] == 1
    assert answer["notes"][0] == "The workload's file differs in the base. Both sides ran the head's."
    assert project.git("status", "--porcelain", "--branch", "--ignored") == before
    assert len(project.git("worktree", "list").splitlines()) == 1


@pytest.fixture(scope="module")
def against_commit(tmp_path_factory):
    """Compares edits of the working tree with its commit. The two probes are started once."""
    project = Project(tmp_path_factory.mktemp("project"))
    project.commit(chain_files())
    workload, repository = Workload(project.root / "chain.py"), Repository(project.root)
    experiment = Experiment(
        workload, {}, Options(device="cpu", backend="eager", samples=1), UNTIMED, repository
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # bytecode misses an edit within the same second
        with open_sides(experiment, Revision(ref="main"), Revision()) as (base, head):

            def compare(files, base_files=None, **changes):
                project.write(files)
                Project(base.workload.path.parent).write(base_files or chain_files())
                sides = [Side(s.revision, s.probe, s.workload, s.commit, False) for s in (base, head)]
                return compare_sides(replace(experiment, **changes), *sides, plan_cases(experiment, *sides))

            yield compare


def test_more_python_work_on_the_same_graph(against_commit):
    same = against_commit(chain_files())
    [calls] = [row for row in same.rows if row.metric == "python_calls"]
    assert (same.verdict, calls.head) == ("unchanged", pytest.approx(calls.base, rel=1e-3))
    for share, verdict in ((0.02, "warning"), (0.06, "regression")):
        comparison = against_commit(chain_files(calls=round(calls.base * share)))
        assert (comparison.verdict, comparison.functions[0].name) == (verdict, "chain.py:nothing")


def test_sides_that_cannot_be_counted_together_are_counted_in_turn(against_commit, tmp_path):
    cost = f"""
import fcntl, time
EXTRA_CALLS, held = 0, open({str(tmp_path / "only-one")!r}, "w")
def wait():
    fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
    time.sleep(0.5)
"""
    comparison = against_commit(*[chain_files() | {"cost.py": cost}] * 2)
    assert [row.verdict for row in comparison.rows if row.metric == "python_calls"] == ["unchanged"]


def test_a_sleep_is_found_by_time_alone(against_commit):
    comparison = against_commit(chain_files(length=4, sleep=2), thresholds=Thresholds())
    assert [row.metric for row in comparison.rows if row.verdict == "regression"] == ["compile_time_s"]
    assert (comparison.pairs >= 3, comparison.phases[0].name) == (True, "dynamo_s")


def test_a_head_that_no_longer_imports_is_a_regression(against_commit):
    comparison = against_commit(chain_files() | {"cost.py": "import absent_module"})
    assert (comparison.exit_status(), comparison.rows[0].head) == (1, "error")


def test_a_base_that_lacks_what_the_workload_needs_is_no_pass(against_commit):
    comparison = against_commit(chain_files(), {"cost.py": "import absent_module"})
    assert (comparison.exit_status(), comparison.exit_status(allow_missing_base=True)) == (3, 0)
    assert "The base cannot run the head's workload: ModuleNotFoundError" in comparison.notes[0]
    assert against_commit(chain_files(), {"cost.py": "raise RuntimeError"}).verdict == "improvement"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chain.py", "--base-ref", "absent"], "'absent' is no commit"),
        (["chain.py", "--base-ref", ""], "is empty"),
        (["chain.py", "--base-python", "absent"], "no such interpreter"),
        (["absent.py", "--base-ref", "main"], "neither a file nor a built-in workload"),
    ],
)
def test_mistakes_are_refused_before_measuring(ctrack, tmp_path, arguments, message):
    Project(tmp_path).commit(chain_files())
    assert message in ctrack("ab", *arguments, status=2).stderr
