"""`ctrack record` puts this folder on PYTHONPATH, so every Python that the command starts runs this file.

That may be a Python of any age, so the syntax here is old.
"""

import os
import sys


def _start():  # type: () -> None
    folder = os.path.dirname(os.path.abspath(__file__))  # noqa: PTH100, PTH120
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    if "CTRACK_RECORD_EVENTS" in os.environ and sys.version_info[:2] >= (3, 8):
        import runpy

        boot = runpy.run_path(os.path.dirname(folder) + "/boot.py")  # noqa: PTH120
        boot["load"]("recording").install()

    # Python runs only the first sitecustomize, and this one stands in the way of the user's.
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_start()
