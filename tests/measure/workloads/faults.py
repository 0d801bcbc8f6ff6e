"""Compiles once, and then goes wrong in the way that `fault` names."""

import ctypes
import os
import signal
import subprocess
import sys
import time
import unittest
from pathlib import Path

import torch

PARAMS = {"fault": ["none"]}
STEPS = 1


def hang_here():
    # A process that leaves its group must be found as well.
    stray = subprocess.Popen(["sleep", "600"], start_new_session=True)
    Path("pids.partial").write_text(f"{os.getpid()} {stray.pid}")
    Path("pids.partial").rename("pids")
    time.sleep(600)


def throw(error):
    raise error


def shout():
    for stream in (1, 2):
        os.write(stream, b'{"event": "failure", "exit_code": 1}\n\xff' * 10_000)
    os.closerange(3, 100)


FAULTS = {
    "none": lambda: None,
    "hang": hang_here,
    "raise": lambda: throw(ValueError("bad \udc80 text from https://me:secret@example.com/x")),
    "skip": lambda: throw(unittest.SkipTest("this torch lacks it")),
    "segfault": lambda: ctypes.string_at(0),
    "sigkill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "allocate": lambda: torch.empty(2**60, dtype=torch.uint8),
    "exit": lambda: os._exit(0),
    "sys_exit": lambda: sys.exit(0),
    "shout": shout,
}


def build(device, fault):
    compiled = torch.compile(lambda x: x + 1, backend="eager")
    x = torch.ones(2, device=device)
    return lambda: (compiled(x), FAULTS[fault]())
