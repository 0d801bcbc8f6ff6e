"""What a server and a worker both need of a process that runs for months."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("tracker").setLevel(logging.INFO)


@contextmanager
def in_background(name: str, work: Callable[[threading.Event], None]) -> Iterator[None]:
    """A thread for as long as the block lasts. `work` must return once its event is set."""
    stop = threading.Event()
    thread = threading.Thread(target=work, args=(stop,), name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
