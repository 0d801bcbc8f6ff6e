"""Sends notifications through Apprise. Their URLs hold secrets, so they never leave this module."""

import logging
import os
from collections import deque
from typing import Annotated, Any, Protocol

from pydantic import BaseModel, ConfigDict, Field, SecretStr, StringConstraints

from tracker.errors import InputError
from tracker.worker_listings import Notification, Settlement

URLS_VARIABLE = "CTRACK_NOTIFY"
_MOST_OWED = 100
_log = logging.getLogger(__name__)


class NotificationSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    urls: list[SecretStr] = Field(
        [],
        description=f"Apprise URLs. {URLS_VARIABLE} adds more, separated by spaces",
    )
    dashboard: Annotated[str, StringConstraints(pattern=r"^https?://[^\s@?#]+$")] | None = Field(
        None, description="Where links lead. Default: the server's address"
    )


class NotificationsSection(BaseModel):
    notifications: NotificationSettings = NotificationSettings()


class Source(Protocol):
    def claim_notifications(self) -> list[Notification]: ...

    def settle(self, settlement: Settlement) -> None: ...


class Notifier:
    def __init__(self, settings: NotificationSettings) -> None:
        urls = {f"notifications.urls[{i}]": url.get_secret_value() for i, url in enumerate(settings.urls)}
        urls |= {
            f"{URLS_VARIABLE}[{i}]": url for i, url in enumerate(os.environ.get(URLS_VARIABLE, "").split())
        }
        self._targets = {key: _target(key, url) for key, url in urls.items()}
        self._dashboard = settings.dashboard
        # The database knows only that a notification went out, so those that missed it are owed it here.
        self._owed: deque[tuple[str, Notification]] = deque(maxlen=_MOST_OWED)
        self._unsettled: list[Settlement] = []
        self.failing: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._targets)

    def send_due(self, source: Source, default_dashboard: str) -> None:
        self._settle(source)
        for notification in source.claim_notifications():
            link = (self._dashboard or default_dashboard).rstrip("/") + notification.path
            notification = notification.model_copy(update={"body": f"{notification.body}\n{link}"})
            missed = [key for key in self._targets if not self._send(key, notification)]
            sent = len(missed) < len(self._targets)
            self._owed.extend((key, notification) for key in missed if sent)
            self._unsettled.append(Settlement(keys=notification.keys, sent=sent))
            self._settle(source)

    def send_owed(self) -> None:
        down = set()
        for _ in range(len(self._owed)):
            key, notification = self._owed.popleft()
            if key in down or not self._send(key, notification):
                down.add(key)
                self._owed.append((key, notification))

    def _settle(self, source: Source) -> None:
        """One that could not be recorded is kept, or it would be sent again when its claim ends."""
        while self._unsettled:
            source.settle(self._unsettled[0])
            del self._unsettled[0]

    def _send(self, key: str, notification: Notification) -> bool:
        if self._targets[key].notify(title=notification.title, body=notification.body, body_format="text"):
            self.failing.discard(key)
            return True
        if key not in self.failing:
            _log.warning("Could not notify %s. It will be tried again.", key)
        self.failing.add(key)
        return False


def _target(key: str, url: str) -> Any:
    try:
        import apprise
    except ImportError:
        raise InputError(
            f"{key}: notifying needs Apprise: install compile-tracker with the extra [notify]"
        ) from None
    for name in ("apprise", "urllib3"):  # their messages quote URLs
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    target = apprise.Apprise()
    if not target.add(url):
        raise InputError(f"{key}: not a URL that Apprise can send to")
    return target
