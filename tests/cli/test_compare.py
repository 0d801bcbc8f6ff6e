import json

import pytest

from tests.factories import make_document, make_result, make_run
from tests.projects import Project
from tests.serving import serving


@pytest.fixture(autouse=True)
def documents(tmp_path):
    for name, result in [
        ("base", make_result()),
        ("slow", make_result(samples=[1.5])),
        ("other", make_result("gru")),
    ]:
        (tmp_path / f"{name}.json").write_text(
            json.dumps(make_document(results=[result])), encoding="utf-8-sig"
        )


@pytest.mark.parametrize(
    ("arguments", "status", "opening"),
    [
        ("base.json slow.json", 1, "Regression: Compile time of rnn went from 1 s to 1.5 s (+50.0%)."),
        ("base.json slow.json --accept --format markdown", 0, "## Compile time: regression (accepted)"),
        ("slow.json base.json --json", 0, '{"verdict":"improvement"'),
        ("base.json other.json --format junit", 3, "<?xml"),
        ("absent.json base.json --allow-missing-base", 0, "Nothing could be compared"),
    ],
)
def test_files_are_compared_without_a_database(ctrack, tmp_path, arguments, status, opening):
    assert ctrack("compare", *arguments.split(), status=status).stdout.startswith(opening)
    assert not (tmp_path / "ctrack.db").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.json base.json", 2, "absent.json: no such file"),
        ("base.json notes.txt", 2, "notes.txt: not a run document"),
        ("main base.json", 3, "the track 'main' has no run"),
        ("base.json base.json --json --format junit", 2, "not both"),
    ],
)
def test_bad_input_is_named(ctrack, tmp_path, arguments, status, message):
    (tmp_path / "notes.txt").write_bytes(b"\xff")
    done = ctrack("compare", *arguments.split(), status=status)
    assert (done.stdout, message in done.stderr) == ("", True)


def test_thresholds_come_from_the_configuration(ctrack, tmp_path):
    (tmp_path / "ctrack.toml").write_text(
        '[[thresholds]]\nmetric = "compile_time_s"\nregression_percent = 60\n'
    )
    assert ctrack("compare", "base.json", "slow.json").stdout.startswith("Unchanged")


def test_the_command_asks_git_for_the_merge_base_and_the_api_gives_the_same_answer(ctrack, tmp_path):
    project = Project(tmp_path / "project")
    fork, later = project.commit(subject="Fork"), project.commit(subject="Later")
    project.git("switch", "--create", "feature", fork)
    places = [("fork", "main", fork, 1), ("later", "main", later, 2), ("pr", "pr-1", project.commit(), 2)]
    with serving(f"sqlite:///{tmp_path}/server.db") as server:
        for hour, (name, track, sha, time) in enumerate(places):
            server.upload(
                make_run(hour, [make_result(samples=[time])], id=name, track=track, commit={"sha": sha})
            )
        remote = {"CTRACK_SERVER": server.url, "CTRACK_TOKEN": server.token}
        answer = json.loads(
            ctrack("compare", "main", "pr-1", "--json", env=remote, cwd=project.root, status=1).stdout
        )

        def get(base):
            return server.client.get("/api/v1/compare", params={"base": base, "head": "pr"})

        assert get("fork").json() == answer
        assert get("main").json()["base"]["runs"] == ["later"]
        assert get(str(tmp_path / "base.json")).status_code == 404
    row = {
        "workload": "rnn",
        "params": {},
        "metric": "compile_time_s",
        "base": 1,
        "head": 2,
        "verdict": "regression",
    }
    assert row.items() <= answer["rows"][0].items()
    assert (answer["verdict"], answer["functions"]) == ("regression", [])
