"""Runs, and the series derived from them."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "cases",
        sa.Column("id", ID, nullable=False),
        sa.Column("workload", sa.Text(), nullable=False),
        sa.Column("params", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("backend", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("cache", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_cases")),
        sa.UniqueConstraint(
            "workload",
            "params",
            "device",
            "backend",
            "mode",
            "cache",
            name=op.f("uq_cases_workload_params_device_backend_mode_cache"),
        ),
    )
    op.create_table(
        "configs",
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("dump", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("hash", name=op.f("pk_configs")),
    )
    op.create_table(
        "lines",
        sa.Column("id", ID, nullable=False),
        sa.Column("track", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_lines")),
        sa.UniqueConstraint(
            "track", "machine", "environment", name=op.f("uq_lines_track_machine_environment")
        ),
    )
    op.create_table(
        "points",
        sa.Column("series_id", ID, nullable=False),
        sa.Column("sort_key", sa.LargeBinary(), nullable=False),
        sa.Column("position_id", ID, nullable=False),
        sa.Column("run_number", ID, nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("low", sa.Double(), nullable=False),
        sa.Column("high", sa.Double(), nullable=False),
        sa.Column("samples", ID, nullable=False),
        sa.Column("under_load", sa.Boolean(), nullable=False),
        sa.Column("source_hash", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("series_id", "sort_key", name=op.f("pk_points")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_points_position_id"), "points", ["position_id"], unique=False)
    op.create_table(
        "positions",
        sa.Column("id", ID, nullable=False),
        sa.Column("line_id", ID, nullable=False),
        sa.Column("identity", sa.LargeBinary(), nullable=False),
        sa.Column("sort_key", sa.LargeBinary(), nullable=False),
        sa.Column("run_id", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("commit_sha", sa.Text(), nullable=True),
        sa.Column("torch", sa.Text(), nullable=True),
        sa.Column("python", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_positions_line_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_positions")),
        sa.UniqueConstraint("line_id", "identity", name=op.f("uq_positions_line_id_identity")),
    )
    op.create_index(op.f("ix_positions_line_id_sort_key"), "positions", ["line_id", "sort_key"], unique=False)
    op.create_table(
        "series",
        sa.Column("id", ID, nullable=False),
        sa.Column("line_id", ID, nullable=False),
        sa.Column("case_id", ID, nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["case_id"], ["cases.id"], name=op.f("fk_series_case_id")),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_series_line_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_series")),
        sa.UniqueConstraint("line_id", "case_id", "metric", name=op.f("uq_series_line_id_case_id_metric")),
    )
    op.create_index(op.f("ix_series_case_id"), "series", ["case_id"], unique=False)
    op.create_table(
        "stale",
        sa.Column("id", ID, nullable=False),
        sa.Column("line_id", ID, nullable=False),
        sa.Column("since", sa.LargeBinary(), nullable=False),
        sa.Column("series_ids", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_stale_line_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_stale")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "runs",
        sa.Column("number", ID, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("position_id", ID, nullable=False),
        sa.Column("sort_key", sa.LargeBinary(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("track", sa.Text(), nullable=False),
        sa.Column("track_order", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("torch", sa.Text(), nullable=True),
        sa.Column("commit_sha", sa.Text(), nullable=True),
        sa.Column("dirty", sa.Boolean(), nullable=False),
        sa.Column("workloads", sa.JSON(), nullable=False),
        sa.Column("case_count", ID, nullable=False),
        sa.Column("failed_case_count", ID, nullable=False),
        sa.Column("outline", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["position_id"], ["positions.id"], name=op.f("fk_runs_position_id")),
        sa.PrimaryKeyConstraint("number", name=op.f("pk_runs")),
        sa.UniqueConstraint("id", name=op.f("uq_runs_id")),
    )
    op.create_index(op.f("ix_runs_commit_sha"), "runs", ["commit_sha"], unique=False)
    op.create_index(op.f("ix_runs_position_id"), "runs", ["position_id"], unique=False)
    op.create_index(op.f("ix_runs_started_at_number"), "runs", ["started_at", "number"], unique=False)
    op.create_index(op.f("ix_runs_track_sort_key"), "runs", ["track", "sort_key"], unique=False)
    op.create_table(
        "details",
        sa.Column("run_number", ID, nullable=False),
        sa.Column("result_index", ID, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_number"], ["runs.number"], name=op.f("fk_details_run_number"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_number", "result_index", name=op.f("pk_details")),
    )
    op.create_table(
        "run_configs",
        sa.Column("run_number", ID, nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["hash"], ["configs.hash"], name=op.f("fk_run_configs_hash")),
        sa.ForeignKeyConstraint(
            ["run_number"], ["runs.number"], name=op.f("fk_run_configs_run_number"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_number", "hash", name=op.f("pk_run_configs")),
    )
    op.create_index(op.f("ix_run_configs_hash"), "run_configs", ["hash"], unique=False)
