"""Changes, alerts and the state of the analysis."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "analysis",
        sa.Column("id", ID, autoincrement=False, nullable=False),
        sa.Column("revision", ID, nullable=False),
        sa.Column("thresholds", sa.Text(), nullable=False),
        sa.Column("defaults", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_analysis")),
    )
    op.create_table(
        "alerts",
        sa.Column("id", ID, nullable=False),
        sa.Column("line_id", ID, nullable=False),
        sa.Column("sort_key", sa.LargeBinary(), nullable=False),
        sa.Column("series_ids", sa.JSON(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("last_good_run", sa.Text(), nullable=True),
        sa.Column("fixed_run", sa.Text(), nullable=True),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("rank", ID, nullable=False),
        sa.Column("still_worse", sa.Boolean(), nullable=False),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("triage", sa.Text(), nullable=False),
        sa.Column("overrules", sa.Text(), nullable=True),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.Column("link", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["line_id"], ["lines.id"], name=op.f("fk_alerts_line_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_alerts")),
    )
    op.create_index(op.f("ix_alerts_line_id_sort_key"), "alerts", ["line_id", "sort_key"], unique=False)
    op.create_index(op.f("ix_alerts_state_rank"), "alerts", ["state", "rank"], unique=False)
    op.create_index(op.f("ix_alerts_time"), "alerts", ["time"], unique=False)
    op.create_table(
        "changes",
        sa.Column("series_id", ID, nullable=False),
        sa.Column("sort_key", sa.LargeBinary(), nullable=False),
        sa.Column("earliest", sa.LargeBinary(), nullable=False),
        sa.Column("latest", sa.LargeBinary(), nullable=False),
        sa.Column("gradual", sa.Boolean(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("last_good_run", sa.Text(), nullable=True),
        sa.Column("fixed_run", sa.Text(), nullable=True),
        sa.Column("before", sa.Double(), nullable=False),
        sa.Column("after", sa.Double(), nullable=False),
        sa.Column("budget", sa.Double(), nullable=True),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.Column("rank", ID, nullable=False),
        sa.Column("alert_id", ID, nullable=True),
        sa.ForeignKeyConstraint(["alert_id"], ["alerts.id"], name=op.f("fk_changes_alert_id")),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"], name=op.f("fk_changes_series_id")),
        sa.PrimaryKeyConstraint("series_id", "sort_key", name=op.f("pk_changes")),
    )
    op.create_index(op.f("ix_changes_alert_id"), "changes", ["alert_id"], unique=False)
    op.create_table(
        "deferred",
        sa.Column("series_id", ID, nullable=False),
        sa.Column("since", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"], name=op.f("fk_deferred_series_id")),
        sa.PrimaryKeyConstraint("series_id", name=op.f("pk_deferred")),
    )
    op.create_table(
        "levels",
        sa.Column("series_id", ID, nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"], name=op.f("fk_levels_series_id")),
        sa.PrimaryKeyConstraint("series_id", name=op.f("pk_levels")),
    )
    op.create_table(
        "windows",
        sa.Column("series_id", ID, nullable=False),
        sa.Column("horizon", sa.LargeBinary(), nullable=False),
        sa.Column("next_start", sa.LargeBinary(), nullable=False),
        sa.Column("levels", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["series_id"], ["series.id"], name=op.f("fk_windows_series_id")),
        sa.PrimaryKeyConstraint("series_id", "horizon", name=op.f("pk_windows")),
    )
    op.create_index(op.f("ix_runs_machine_started_at"), "runs", ["machine", "started_at"], unique=False)
    op.create_index(op.f("ix_runs_track_started_at"), "runs", ["track", "started_at"], unique=False)
    op.execute("INSERT INTO analysis (id, revision, thresholds, defaults) VALUES (1, 0, '{}', '')")
