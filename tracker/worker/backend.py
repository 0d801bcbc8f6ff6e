"""What a worker asks of the database that has its runs. A server does the same for a remote one."""

from datetime import UTC, datetime

from tracker.document import Run
from tracker.store import alerts, follow_ups, runs, workers
from tracker.store.database import Database
from tracker.worker import notifications
from tracker.worker.review import review_run
from tracker.worker_listings import BisectionReport, Heartbeat, Notification, Review, Settlement


class DatabaseBackend:
    dashboard = "http://127.0.0.1:8000"

    def __init__(self, database: Database) -> None:
        self.database, self.name = database, database.name
        self._listening = datetime.now(UTC)

    def add_run(self, run: Run) -> bool:
        return runs.add_run(self.database, run)

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        workers.save_heartbeat(self.database, heartbeat, datetime.now(UTC))

    def review(self, run_id: str) -> Review:
        return review_run(self.database, run_id)

    def add_bisection(self, alert_id: int, report: BisectionReport) -> None:
        alerts.get_alert(self.database, alert_id)
        follow_ups.add_follow_up(self.database, alert_id, **report.model_dump())

    def claim_notifications(self) -> list[Notification]:
        return notifications.claim_notifications(self.database, self._listening)

    def settle(self, settlement: Settlement) -> None:
        notifications.settle(self.database, settlement)

    def close(self) -> None:
        self.database.close()
