"""The programs that tests start, and waiting for them."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

CTRACK = Path(sys.executable).with_name("ctrack")


def python_with_torch(release):
    """Skips the test unless there is a $CTRACK_TEST_TORCH_ENVS/RELEASE/bin/python."""
    folder = os.environ.get("CTRACK_TEST_TORCH_ENVS")
    if not folder or not (python := Path(folder, release, "bin/python")).exists():
        pytest.skip(f"CTRACK_TEST_TORCH_ENVS has no torch {release}")
    return python


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
    return answer


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@contextmanager
def busy_core(*launcher):
    # Without a session of its own, the scheduler might not share a core evenly with it.
    command = [*launcher, sys.executable, "-c", "while True: pass"]
    with subprocess.Popen(command, start_new_session=True) as spinner:
        try:
            yield
        finally:
            spinner.kill()
