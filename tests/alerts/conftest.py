from contextlib import ExitStack, closing
from itertools import count

import pytest

from tracker.store.database import Database


@pytest.fixture
def new_database(tmp_path):
    """SQLite alone, for what does not depend on the kind of database."""
    numbers = count()
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(Database(f"sqlite:///{tmp_path}/{next(numbers)}.db")))


@pytest.fixture
def db(new_database):
    return new_database()
