"""What `ctrack serve` was told."""

import re
import socket
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from tracker.errors import InputError

PATH_PREFIX = re.compile(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*")
_PUBLIC_URL = re.compile(rf"https?://[A-Za-z0-9._:\[\]-]+{PATH_PREFIX.pattern}/?")


@dataclass(frozen=True)
class Settings:
    db: str
    host: str = "127.0.0.1"
    port: int = 8000
    public_read: bool = False
    url: str | None = None  # where people reach it, if that is through a proxy
    config: Path | None = None
    queue: str | None = None

    def __post_init__(self) -> None:
        if self.url and not _PUBLIC_URL.fullmatch(self.url):
            raise InputError("--url is the address that people type, such as https://example.com/ctrack")

    @property
    def address(self) -> str:
        """Where people reach it."""
        host = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        direct = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        return (self.url or direct).rstrip("/")

    @property
    def path_prefix(self) -> str:
        return urlsplit(self.url or "").path.rstrip("/")
