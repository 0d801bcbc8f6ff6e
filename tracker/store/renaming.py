"""Renames a workload or a machine in every run, which merges two histories if the new name is in use."""

from sqlalchemy import Connection, Select, select, update

from tracker.document import CaseKey, Run
from tracker.errors import NotFoundError, refusing_invalid
from tracker.listings import Renaming
from tracker.metrics import STATUS
from tracker.store import documents, indexing
from tracker.store.alert_analysis import judge_again, mark_stale
from tracker.store.alert_matching import alerts_of_line
from tracker.store.alert_tables import AlertRow
from tracker.store.database import Database
from tracker.store.runs import run_columns
from tracker.store.tables import CaseRow, LineRow, PointRow, RunRow, SeriesRow


def rename(database: Database, renaming: Renaming) -> int:
    """Returns how many runs changed."""
    with database.write() as connection:
        stored = connection.execute(_candidates(renaming)).all()
        relabelled = _relabel(connection, renaming)
        renamed = 0
        touched = set()
        for number, old_position in stored:
            if new_position := _rewrite(connection, number, renaming):
                touched |= {old_position, new_position}
                renamed += 1
        if not renamed:
            raise NotFoundError(f"no run has a {renaming.kind} named {renaming.old!r}")
        if not relabelled:
            for position in sorted(touched):
                indexing.rebuild_position(connection, position)
            _move_alerts(connection, renaming)
        return renamed


def _candidates(renaming: Renaming) -> Select[int, int]:
    runs = select(RunRow.number, RunRow.position_id)
    if renaming.kind == "machine":
        return runs.where(RunRow.machine == renaming.old)
    series = (
        select(SeriesRow.id).join(CaseRow).where(CaseRow.workload == renaming.old, SeriesRow.metric == STATUS)
    )
    return runs.where(
        RunRow.position_id.in_(select(PointRow.position_id).where(PointRow.series_id.in_(series)))
    )


def _relabel(connection: Connection, renaming: Renaming) -> bool:
    """If the new name is free, series keep their points, alerts and ids. False if it is not."""
    column = LineRow.machine if renaming.kind == "machine" else CaseRow.workload
    if connection.scalar(select(column).where(column == renaming.new).limit(1)):
        return False
    connection.execute(update(column.class_).where(column == renaming.old).values({column: renaming.new}))
    if renaming.kind == "workload":
        judge_again(connection, renaming.new)  # thresholds go by the name
    return True


def _rewrite(connection: Connection, number: int, renaming: Renaming) -> int | None:
    """Returns the run's position afterwards, or None if it does not have the old name."""
    this_run = RunRow.number == number
    run = documents.unpack_outline(connection.execute(select(RunRow.outline).where(this_run)).scalar_one())
    if renaming.kind == "machine":
        run.machine.name = renaming.new
    elif results := [result for result in run.results if result.workload == renaming.old]:
        for result in results:
            result.workload = renaming.new
    else:
        return None
    with refusing_invalid(f"new: in the run {run.id}, "):
        columns = run_columns(connection, Run.model_validate_json(run.to_json()))
    connection.execute(update(RunRow).where(this_run), columns)
    return int(columns["position_id"])


def _move_alerts(connection: Connection, renaming: Renaming) -> None:
    """Point alerts at the series of the new name, where the analysis will find their changes again."""
    with_alerts = select(LineRow.__table__).where(LineRow.id.in_(select(AlertRow.line_id)))
    series = select(SeriesRow.id, SeriesRow.metric, *indexing.CASE_COLUMNS).join_from(SeriesRow, CaseRow)
    if renaming.kind == "machine":
        with_alerts, new_name = with_alerts.where(LineRow.machine == renaming.old), {}
    else:
        series, new_name = series.where(CaseRow.workload == renaming.old), {"workload": renaming.new}
    for line in connection.execute(with_alerts).all():
        keys = {
            row.id: (CaseKey(*row[2:])._replace(**new_name), row.metric)
            for row in connection.execute(series.where(SeriesRow.line_id == line.id))
        }
        if not keys:
            continue
        machine = renaming.new if renaming.kind == "machine" else line.machine
        new_line = indexing.line_id(connection, line.track, machine, line.environment)
        new_ids = indexing.series_ids(connection, new_line, set(keys.values()))
        for alert in alerts_of_line(connection, line.id):
            moved = sorted({new_ids[keys[old]] if old in keys else old for old in alert.series_ids})
            this_alert = update(AlertRow).where(AlertRow.id == alert.id)
            connection.execute(this_alert.values(line_id=new_line, series_ids=moved))
        mark_stale(connection, new_line, [])
