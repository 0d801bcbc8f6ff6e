"""The backend of a worker with --server."""

from tracker.client import Client
from tracker.listings import Page
from tracker.worker_listings import BisectionReport, Heartbeat, Notification, Review, Settlement


class ServerBackend(Client):
    def __init__(self, url: str, token: str | None) -> None:
        super().__init__(url, token, attempts=1)  # the worker tries again itself, and never gives up
        self.dashboard = self.name

    def send_heartbeat(self, heartbeat: Heartbeat) -> None:
        self._expect_nothing(self._send("POST", "/heartbeats", content=heartbeat.model_dump_json()))

    def review(self, run_id: str) -> Review:
        return self._read(Review, self._send("POST", f"/runs/{run_id}/review"))

    def add_bisection(self, alert_id: int, report: BisectionReport) -> None:
        self._expect_nothing(
            self._send("PUT", f"/alerts/{alert_id}/bisection", content=report.model_dump_json())
        )

    def claim_notifications(self) -> list[Notification]:
        return self._read(Page[Notification], self._send("POST", "/notifications/claims")).items

    def settle(self, settlement: Settlement) -> None:
        self._expect_nothing(
            self._send("POST", "/notifications/settlements", content=settlement.model_dump_json())
        )
