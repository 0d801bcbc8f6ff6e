"""On PostgreSQL, the points' primary key holds their values, as SQLite's does."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "ALTER TABLE points DROP CONSTRAINT pk_points,"
            " ADD CONSTRAINT pk_points PRIMARY KEY (series_id, sort_key)"
            " INCLUDE (position_id, run_number, value, low, high, samples, under_load, source_hash)"
        )
