"""A temporary folder and the processes that work in it, neither of which outlives the command.

Run as a script, this file waits for its parent to die, even by SIGKILL, and cleans up after it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Set to the folder in the environment of every process that is to end with it. Children inherit it.
MARK = "CTRACK_SCRATCH"
_PATIENCE_S = 10


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="ctrack-")).resolve()
    command = [sys.executable, "-P", __file__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher:
        try:
            yield folder
        finally:
            _clean_up(folder)
            watcher.kill()


def end_processes(folder: Path, spare: Collection[int] = ()) -> None:
    """Kill what carries this folder's mark, which finds processes that left their group as well."""
    import psutil

    deadline = time.monotonic() + _PATIENCE_S
    killed: set[int] = set()
    while time.monotonic() < deadline:
        found = False
        for pid in set(psutil.pids()) - {os.getpid(), *spare}:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if pid not in killed and process.environ().get(MARK) == str(folder):
                    process.kill()
                    killed.add(pid)
                # A dying process loses its environment before it lets go of its GPU and files.
                found |= pid in killed and process.status() != psutil.STATUS_ZOMBIE
        if not found:
            return
        time.sleep(0.01)


def _clean_up(folder: Path) -> None:
    end_processes(folder)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    _clean_up(Path(sys.argv[1]))
