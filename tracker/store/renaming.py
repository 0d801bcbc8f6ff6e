"""Renames a workload or a machine in every run, which merges two histories if the new name is in use."""

from pydantic import ValidationError
from sqlalchemy import Connection, Select, select, update

from tracker.document import Run
from tracker.errors import InputError, NotFoundError, describe_invalid
from tracker.listings import Renaming
from tracker.metrics import STATUS
from tracker.store import documents, indexing
from tracker.store.database import Database
from tracker.store.runs import run_columns
from tracker.store.tables import CaseRow, PointRow, RunRow, SeriesRow


def rename(database: Database, renaming: Renaming) -> int:
    """Returns how many runs changed."""
    with database.write() as connection:
        stored = connection.execute(_candidates(renaming)).all()
        renamed = 0
        touched = set()
        for number, old_position in stored:
            if new_position := _rewrite(connection, number, renaming):
                touched |= {old_position, new_position}
                renamed += 1
        if not renamed:
            raise NotFoundError(f"no run has a {renaming.kind} named {renaming.old!r}")
        for position in sorted(touched):
            indexing.rebuild_position(connection, position)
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
    try:
        columns = run_columns(connection, Run.model_validate_json(run.to_json()))
    except ValidationError as error:
        raise InputError(f"new: in the run {run.id}, {describe_invalid(error)}") from None
    connection.execute(update(RunRow).where(this_run), columns)
    return int(columns["position_id"])
