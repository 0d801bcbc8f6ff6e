"""The host's end of the probe's parent process: requests, jobs, and their timeouts."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from tracker.document import Status
from tracker.errors import TrackerError
from tracker.measure.events import Event, of_kind, read_events
from tracker.measure.machine import LoadMeter
from tracker.measure.scratch import end_processes

BOOT = str(files("tracker.probe") / "boot.py")
# For imports and the warm-up, which are no part of a sample's timeout.
PREPARATION_LIMIT_S = 900
_POLL_S = 0.1
_STACK_WAIT_S = 0.3


class ProbeKilledError(TrackerError):
    """`Probe.kill` was called."""


@dataclass(frozen=True)
class Outcome:
    """`exited` is False for a process that was killed or crashed."""

    events: list[Event]
    load: float
    exited: bool
    status: Status = "ok"
    message: str | None = None
    stack: str | None = None
    answer: Any = None


class Parent:
    def __init__(
        self, python: Path, scratch: Path, cwd: Path, env: Mapping[str, str], imports: Mapping[str, Any]
    ) -> None:
        self._python, self._scratch, self._imports = python, scratch, imports
        self._socket, theirs = socket.socketpair()
        self._unread = b""
        self._killed = False
        with theirs, (scratch / "output").open("wb") as output:
            job_file = self._write_job(scratch, {"job": "serve", "socket": theirs.fileno()})
            try:
                self._process = subprocess.Popen(
                    [python, BOOT, job_file],
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # Ctrl-C is for the host to handle
                )
            except OSError as error:
                self._socket.close()
                raise TrackerError(f"cannot start {python}: {error.strerror}") from None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def kill(self) -> None:
        self._killed = True
        end_processes(self._scratch)

    def ask(self, do: str, **arguments: Any) -> dict[str, Any]:
        with suppress(OSError):  # if it is gone, reading says why
            self._socket.sendall(json.dumps({"do": do, **arguments}).encode() + b"\n")
        if (reply := self._reply(PREPARATION_LIMIT_S)) is None:
            raise TrackerError(f"{self._python} gave no answer in {PREPARATION_LIMIT_S} s")
        return reply

    def run(self, job: Mapping[str, Any], timeout: float, env: Mapping[str, str] | None) -> Outcome:
        """In a new process with that environment, or without one in a fork."""
        folder = self._scratch / "job"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        job_file = self._write_job(folder, {**job, "folder": str(folder)})
        command = env and [str(self._python), BOOT, job_file]
        meter = LoadMeter()
        pid = self.ask("start", job_file=job_file, command=command, env=env)["pid"]
        try:
            ended = self._wait(folder / "started", timeout)
            if ended is None:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGUSR2)  # it writes its stack, even from within C++
                time.sleep(_STACK_WAIT_S)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(pid, signal.SIGKILL)
            end_processes(self._scratch, spare=[self._process.pid])
        usage = ended or self._reply(PREPARATION_LIMIT_S) or {"cpu_s": 0}
        events = read_events(folder / f"{pid}.jsonl")
        done = of_kind(events, "done")
        load = meter.read(max(event["cpu_s"] for event in [usage, *done]))
        if done:
            return Outcome(events, load, exited=True, answer=done[0]["answer"])
        if failures := of_kind(events, "failure"):
            return Outcome(events, load, True, *(failures[0][key] for key in ("status", "message", "stack")))
        stack = _tail(folder / "stack", 100_000)
        if ended is None:
            what = (
                f"end within {timeout:g}"
                if (folder / "started").exists()
                else f"start in {PREPARATION_LIMIT_S}"
            )
            return Outcome(events, load, False, "timeout", f"did not {what} s", stack)
        return Outcome(
            events, load, False, *_death(ended["exit_code"], _tail(folder / "output", 1_000)), stack
        )

    def _wait(self, started: Path, timeout: float) -> dict[str, Any] | None:
        deadline = time.monotonic() + PREPARATION_LIMIT_S
        while not started.exists():
            if (reply := self._reply(_POLL_S)) or time.monotonic() > deadline:
                return reply
        return self._reply(timeout)

    def _reply(self, timeout: float) -> dict[str, Any] | None:
        deadline = time.monotonic() + timeout
        poll = select.poll()
        poll.register(self._socket, select.POLLIN)
        while b"\n" not in self._unread:
            if (left := deadline - time.monotonic()) <= 0:
                return None
            if poll.poll(min(left, 3600) * 1000):
                self._unread += self._receive()
        line, _, self._unread = self._unread.partition(b"\n")
        if self._killed:
            raise ProbeKilledError("the measurement was stopped")
        reply: dict[str, Any] = json.loads(line)
        if "fault" in reply:
            raise TrackerError(f"{self._python} cannot measure: {reply['fault']}")
        return reply

    def _receive(self) -> bytes:
        with suppress(ConnectionError):
            if data := self._socket.recv(1 << 16):
                return data
        if self._killed:
            raise ProbeKilledError("the measurement was stopped")
        cause = _death(self._process.wait(), _tail(self._scratch / "output", 1_000))[1]
        raise TrackerError(
            f"{self._python} cannot measure (it needs Python 3.8 and torch 2.1, or newer): {cause}"
        )

    def _write_job(self, folder: Path, job: Mapping[str, Any]) -> str:
        (file := folder / "job.json").write_text(json.dumps({**self._imports, **job}))
        return str(file)


def _death(exit_code: int, output: str) -> tuple[Status, str]:
    last_words = f". Its last output:\n{output}" if output else ""
    if exit_code == -signal.SIGKILL:
        return "oom", "killed by SIGKILL, which is how the kernel ends a process when memory runs out"
    if exit_code >= 0:
        return "error", f"exited early with status {exit_code}{last_words}"
    name = next((known.name for known in signal.Signals if known == -exit_code), f"signal {-exit_code}")
    status: Status = "oom" if "bad_alloc" in output else "error"
    return status, f"killed by {name} ({signal.strsignal(-exit_code)}){last_words}"


def _tail(file: Path, size: int) -> str:
    with suppress(OSError), file.open("rb") as opened:
        opened.seek(max(0, file.stat().st_size - size))
        return opened.read().decode(errors="replace").strip()
    return ""
