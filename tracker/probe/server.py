"""The parent of every sample: imports torch once, and starts a process for each job.

It answers each line of JSON from the host with one of its own, and a job with two: started and ended.
torch is imported only inside functions here, because the import path must be arranged first.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import socket
import sys
import threading
import traceback
import warnings
from pathlib import Path
from typing import Any, Callable, NoReturn

from .facts import environment_facts
from .redirect import redirect_imports
from .stack import with_room


@with_room
def main(job_file: str) -> None:
    job = json.loads(Path(job_file).read_text())
    for source, target in job["redirects"].items():
        redirect_imports(source, target)
    sys.path[:0] = job["first_paths"]
    if job["job"] != "serve":
        _run_and_exit(job)
    with socket.socket(fileno=job["socket"]) as connection:
        connection.set_inheritable(False)
        _Server(connection).serve()


class _Server:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._torch_threads: int | None = None

    def serve(self) -> None:
        for line in self._connection.makefile("rb"):
            request = json.loads(line)
            try:
                self._reply(getattr(self, request.pop("do"))(**request))
            except Exception as error:
                self._reply({"fault": f"{type(error).__name__}: {error}"})

    def _reply(self, answer: dict[str, Any]) -> None:
        self._connection.sendall(json.dumps(answer).encode() + b"\n")

    def import_torch(self) -> dict[str, Any]:
        import torch

        self._torch_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
        gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        return {"facts": environment_facts(), "gpus": gpus}

    def import_dynamo(self) -> dict[str, Any]:
        with _collector_paused():
            import torch._dynamo  # noqa: F401

            from . import jobs  # noqa: F401
        return {"can_fork": _can_fork()}

    def prepare(self, isa_folder: str) -> dict[str, Any]:
        from . import warmup

        with _collector_paused():
            warmup.probe_vector_isa(isa_folder)
        return {"facts": environment_facts(), "can_fork": _can_fork()}

    def warm_up(self, inductor: bool) -> dict[str, Any]:
        from . import warmup

        with _collector_paused():
            complete = warmup.warm_up("cpu", inductor)
        return {"complete": complete, "can_fork": _can_fork()}

    def start(self, job_file: str, command: list[str] | None, env: dict[str, str]) -> dict[str, Any]:
        """In a fork of this process, or with a command, in a new one."""
        job = json.loads(Path(job_file).read_text())

        def child() -> None:
            os.setsid()
            os.close(self._connection.fileno())
            output = os.open(Path(job["folder"], "output"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            os.dup2(output, 1)
            os.dup2(output, 2)
            if command:
                os.execve(command[0], command, env)
            _run_and_exit({**job, "torch_threads": self._torch_threads})

        pid = _fork(child)
        self._reply({"pid": pid})
        _, status, usage = os.wait4(pid, 0)
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        return {"exit_code": code, "cpu_s": usage.ru_utime + usage.ru_stime}


@contextlib.contextmanager
def _collector_paused() -> Any:
    """Nearly all that imports create lives on. Frozen, it is not copied when a child collects garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _fork(child: Callable[[], None]) -> int:
    sys.stdout.flush()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # about threads, which _can_fork looks into
        pid = os.fork()
    if pid == 0:
        try:
            child()
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    return pid


def _can_fork() -> bool:
    """Not once CUDA or a pool of threads has started."""
    import torch

    # This fork also makes OpenBLAS stop its threads, which it starts again on demand.
    pid = _fork(lambda: os._exit(int(torch.cuda._is_in_bad_fork())))
    if os.waitpid(pid, 0)[1] or torch.cuda.is_initialized():
        return False
    harmless = 1 + sum(type(thread).__name__ == "TMonitor" for thread in threading.enumerate())  # tqdm's
    return len(list(Path("/proc/self/task").glob("*"))) == harmless


def _run_and_exit(job: dict[str, Any]) -> NoReturn:
    from . import jobs

    jobs.run(job)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    # Without exit handlers, which take long, and would wait for threads that the workload left running.
    os._exit(0)
