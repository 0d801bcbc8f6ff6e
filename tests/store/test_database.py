import importlib
import pkgutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from sqlalchemy import create_engine, inspect, text

import tracker.store
from tests.factories import make_run
from tracker.errors import InputError, TrackerError
from tracker.store import schema
from tracker.store.database import Database
from tracker.store.ordering import version_key
from tracker.store.runs import add_run
from tracker.store.series import get_series
from tracker.store.tables import Base, PointRow


def differences(database):
    for module in pkgutil.iter_modules(tracker.store.__path__):
        importlib.import_module(f"tracker.store.{module.name}")
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        return compare_metadata(context, Base.metadata)


@pytest.mark.parametrize("revision", schema.revisions())
def test_every_older_database_is_brought_up_to_the_models(db_url, revision):
    engine = create_engine(db_url)
    with engine.begin() as connection:
        schema.upgrade(connection, revision)
    engine.dispose()
    with closing(Database(db_url)) as database:
        assert differences(database) == []


def test_points_outlast_the_upgrade_that_puts_their_values_in_their_key(new_postgres_database, monkeypatch):
    url, run = new_postgres_database(), make_run()
    with monkeypatch.context() as patch:
        patch.setattr(schema, "upgrade", partial(schema.upgrade, revision="0004"))
        with closing(Database(url)) as older:
            add_run(older, run)
            before = get_series(older, 2)
    with closing(Database(url)) as database, database.read() as connection:
        assert get_series(database, 2) == before and [point.run for point in before.points] == [run.id]
        key = inspect(connection).get_pk_constraint("points")
    held = key["constrained_columns"] + key["dialect_options"]["postgresql_include"]
    assert held == PointRow.__table__.columns.keys()


def test_a_newer_database_is_refused(database, db_url):
    with database.write() as connection:
        connection.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(TrackerError, match="newer ctrack"):
        Database(db_url)


def test_processes_may_open_a_new_database_together(ctrack, db_url):
    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda _: ctrack("runs", "--db", db_url).returncode, range(4)))
    assert statuses == [0] * 4


@pytest.mark.parametrize("url", ["ctrack.db", "mysql://h/d", "sqlite://", "sqlite://ctrack.db"])
def test_a_bad_url_says_what_a_good_one_is(url):
    with pytest.raises(InputError, match="sqlite:///FILE"):
        Database(url)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(TrackerError, match=f"there is no folder {tmp_path}/absent$"):
        Database(f"sqlite:///{tmp_path}/absent/ctrack.db")


def test_a_database_is_named_as_it_was_given(database, db_url):
    assert database.name == db_url


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("my notes\n" * 200)
    with pytest.raises(TrackerError, match=r"notes\.txt: file is not a database"):
        Database(f"sqlite:///{path}")
    assert path.read_text() == "my notes\n" * 200


VERSIONS = st.from_regex(
    r"[12](\.(0|9|10)){0,3}((a|b|rc)[01])?(\.post[01])?(\.dev(0|20270101))?", fullmatch=True
).map(Version)


@given(VERSIONS, VERSIONS)
def test_version_keys_sort_as_pep_440_does(a, b):
    assert (version_key(a) < version_key(b), version_key(a) == version_key(b)) == (a < b, a == b)
