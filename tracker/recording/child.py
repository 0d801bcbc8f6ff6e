"""Runs the user's command as a shell would, and outlives whatever signal ends it."""

import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Self

from tracker.errors import InputError

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# Job schedulers ask for a checkpoint with the last two.
_FORWARDED = (*_STOPPING, signal.SIGUSR1, signal.SIGUSR2)
_WITNESS_PATIENCE_S = 0.2


class Child:
    """It shares our streams and our process group, so a terminal treats it as if we were not there."""

    def __init__(self) -> None:
        self.stopped_by: signal.Signals | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._witness = _new_witness()

    @classmethod
    @contextmanager
    def guarded(cls) -> Iterator[Self]:
        """Signals go to the command while it runs, and are dropped after that, so that its run is stored."""
        child = cls()
        heeded = [number for number in _FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
        earlier = {number: signal.signal(number, child._on_signal) for number in heeded}
        try:
            yield child
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
            child._witness.kill()
            child._witness.communicate()

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        try:
            self._process = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise InputError(f"cannot run {command[0]!r}: {error.strerror}") from None
        if self.stopped_by:
            self._process.send_signal(self.stopped_by)

    def wait(self) -> int:
        """Its exit status, or minus the signal that killed it."""
        assert self._process is not None
        return self._process.wait()

    def _on_signal(self, number: int, _frame: object) -> None:
        if self._process is not None and self._process.returncode is not None:
            return
        if number in _STOPPING:
            self.stopped_by = signal.Signals(number)
        with suppress(subprocess.TimeoutExpired):
            self._witness.wait(_WITNESS_PATIENCE_S)
            self._witness.communicate()
            self._witness = _new_witness()
            return
        if self._process is not None:
            self._process.send_signal(number)


def _new_witness() -> subprocess.Popen[bytes]:
    """Dies of a signal to the whole group, such as Ctrl-C. The command has that one, and must not get two."""
    return subprocess.Popen(["/bin/sh", "-c", "read _"], stdin=subprocess.PIPE)
