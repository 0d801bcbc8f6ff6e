import fcntl
import threading
from pathlib import Path

import pytest

from tests.processes import wait_until
from tracker.measure.lock import machine_lock


def is_free(path):
    with Path(path).open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


@pytest.fixture
def rival(tmp_path, monkeypatch):
    """Holds the lock until it is closed."""
    monkeypatch.setenv("CTRACK_LOCK", str(tmp_path / "lock"))
    with (tmp_path / "lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def test_it_is_held_after_a_wait_and_free_after_that(rival):
    with machine_lock(check=rival.close):
        assert rival.closed and not is_free(rival.name)
    wait_until(lambda: is_free(rival.name), seconds=30)


def test_a_wait_that_was_given_up_shuts_nobody_out(rival):
    def give_up():
        raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), machine_lock(check=give_up):
        pytest.fail("it did not wait")
    [waiter] = set(threading.enumerate()) - before
    rival.close()
    waiter.join(30)
    assert not waiter.is_alive() and is_free(rival.name)
