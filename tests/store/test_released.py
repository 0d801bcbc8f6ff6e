import json
import shutil

import pytest

from tests.serving import serving
from tests.store.releasing import RELEASED

releases = pytest.mark.parametrize("release", sorted(RELEASED.iterdir()), ids=lambda folder: folder.name)


def assert_holds(now, then, path):
    """Later releases may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{path}.{key}")
    elif isinstance(then, list):
        for index, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{path}[{index}]")
    else:
        assert now == then, path


@releases
def test_a_released_database_opens_whole_and_its_token_still_works(release, tmp_path):
    expected = json.loads((release / "expected.json").read_text())
    with serving(f"sqlite:///{shutil.copy(release / 'ctrack.db', tmp_path)}") as server:
        server.client.headers["Authorization"] = f"Bearer {expected['token']}"
        for path, then in expected["answers"].items():
            assert_holds(server.client.get(f"/api/v1/{path}").raise_for_status().json(), then, path)


@releases
def test_released_run_documents_are_still_read(release, ctrack, db_url):
    answers = json.loads((release / "expected.json").read_text())["answers"]
    documents = {run["id"]: answers[f"runs/{run['id']}"] for run in answers["runs"]["items"]}
    ctrack("import", "-", "--db", db_url, input="\n".join(map(json.dumps, documents.values())))
    exported = [json.loads(line) for line in ctrack("export", "--db", db_url).stdout.splitlines()]
    assert_holds({item["id"]: item for item in exported if "results" in item}, documents, "runs")
