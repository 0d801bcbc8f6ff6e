"""A process that stores the run document on its standard input in CTRACK_DB, and prints the answer."""

import gc
import json
import os
import resource
import sys
from contextlib import closing, suppress

from tracker.document import parse_run
from tracker.errors import TrackerError
from tracker.store.database import Database
from tracker.store.runs import add_run

MAX_MEMORY_BYTES = 2 * 2**30


def main() -> None:
    gc.disable()  # a document has no cycles, and searching it for them would double the time
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # there is a lower limit already
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    try:
        run = parse_run(sys.stdin.buffer.read())
        with closing(Database(os.environ["CTRACK_DB"])) as database:
            answer = {"id": run.id, "created": add_run(database, run)}
    except TrackerError as error:
        answer = {"status_code": error.http_status, "detail": str(error)}
    except MemoryError:
        os.abort()  # as the parser does when it runs out
    print(json.dumps(answer))


if __name__ == "__main__":
    main()
