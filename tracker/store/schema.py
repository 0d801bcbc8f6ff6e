"""Keeps a database's tables up to date. A migration's revision is the number that its file begins with."""

from importlib.resources import files

from sqlalchemy import Connection, inspect, text

from tracker.errors import TrackerError

VERSION_TABLE = "ctrack_version"
_MIGRATIONS = files("tracker.migrations")


def revisions() -> list[str]:
    names = (file.name for file in (_MIGRATIONS / "versions").iterdir())
    return sorted(name.partition("_")[0] for name in names if name.endswith(".py"))


def is_current(connection: Connection, name: str) -> bool:
    """Answers without Alembic, which takes longer to import than most commands take to run."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    stored = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    known = revisions()
    if stored is not None and stored not in known:
        raise TrackerError(
            f"{name} was written by a newer ctrack: its format is {stored}, and this one reads up to"
            f" {known[-1]}. Upgrade ctrack to open it."
        )
    return bool(stored == known[-1])


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
