"""Empty databases of each kind."""

import tempfile
import uuid

from tests.postgres import postgres_bin, postgres_server


def each_database():
    """Yields each kind's name, and a function that makes an empty database and returns its URL."""
    with tempfile.TemporaryDirectory() as folder:
        yield "SQLite", lambda: f"sqlite:///{folder}/{uuid.uuid4().hex}.db"
    if postgres_bin() is None:
        print("  PostgreSQL's server is not installed, so it is left out")
        return
    with postgres_server() as new_database:
        yield "PostgreSQL", new_database
