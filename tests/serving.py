"""A real `ctrack serve` for tests and benchmarks."""

import re
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tracker.store import tokens
from tracker.store.database import Database


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    token: str
    client: httpx.Client  # sends the token; its paths begin at the root, as in /api/v1/runs
    sign_in_link: str
    db_url: str
    log_file: Path

    @property
    def log(self):
        return self.log_file.read_text()

    def upload(self, *runs):
        for run in runs:
            response = self.client.post("/api/v1/runs", content=run.to_json())
            assert response.status_code == 201, response.text


def new_token(db_url, name=None, read_only=False):
    with closing(Database(db_url)) as database:
        return tokens.create_token(database, name or f"test-{uuid.uuid4().hex[:8]}", read_only)


@contextmanager
def serving(db_url, *options, port=0, env=None, launcher=(), python=sys.executable):
    """It runs in an empty folder. `launcher` goes before the command, as in ("taskset", "-c", "0")."""
    command = [*launcher, python, "-m", "tracker", "serve", "--db", db_url, "--port", port, *options]
    with tempfile.TemporaryDirectory(prefix="ctrack-server-") as folder:
        log_file = Path(folder, "log")
        with log_file.open("w") as log:
            process = subprocess.Popen(list(map(str, command)), cwd=folder, env=env, stdout=log, stderr=log)
        try:
            url, sign_in_link = _announced(process, log_file)
            token = new_token(db_url)
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
                client.get("/healthz").raise_for_status()
                yield Server(url, process, token, client, sign_in_link, db_url, log_file)
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
                if "Traceback" in (text := log_file.read_text()):
                    print(text[text.index("Traceback") :][:20_000], file=sys.stderr)


def _announced(process, log_file):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(r" at (http\S+)\n.*: (http\S+)\n", log_file.read_text()):
            return found.groups()
        time.sleep(0.02)
    raise RuntimeError(f"the server did not start:\n{log_file.read_text()}")
