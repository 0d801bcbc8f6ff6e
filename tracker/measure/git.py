"""Runs git, and reads a commit."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from tracker.document import Commit
from tracker.errors import TrackerError
from tracker.redaction import without_credentials

# Set within a hook, these would turn a command meant for another folder on the user's own index.
_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class GitError(TrackerError):
    pass


def run_git(folder: Path, *arguments: str) -> bytes:
    command = ["git", "--no-optional-locks", "-C", str(folder), "-c", f"core.hooksPath={os.devnull}"]
    variables = {name: value for name, value in os.environ.items() if name not in _PLACES}
    try:
        done = subprocess.run(
            [*command, *arguments], env=variables, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise GitError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def ask_git(folder: Path, *arguments: str) -> str | None:
    """None without git, a repository or an answer."""
    try:
        return os.fsdecode(run_git(folder, *arguments)).strip() or None
    except GitError as error:
        if "safe.directory" in str(error):
            print(f"No commit is recorded: git does not trust the owner of {folder}.", file=sys.stderr)
        return None


def repository_root(folder: Path) -> Path | None:
    root = ask_git(folder, "rev-parse", "--show-toplevel")
    return Path(root) if root else None


def read_commit(root: Path, ref: str = "HEAD", files: Sequence[Path] = ()) -> Commit | None:
    """Untracked files do not make it dirty, as results and caches are among them, unless they are `files`."""
    shown = ask_git(
        root, "log", "-1", "--no-show-signature", "--format=%H%n%cI%n%s", "--end-of-options", ref, "--"
    )
    if not shown:
        return None
    sha, time, subject = f"{shown}\n".split("\n")[:3]
    dirty = False
    if sha == ask_git(root, "rev-parse", "HEAD"):
        inside = [str(file.resolve()) for file in files if file.resolve().is_relative_to(root)]
        dirty = bool(ask_git(root, "status", "--porcelain", "--untracked-files=no"))
        dirty |= bool(inside and ask_git(root, "ls-files", "--others", "--exclude-standard", "--", *inside))
    remote = ask_git(root, "config", "--get", "remote.origin.url")
    # The second form is scp's, user@host:path.
    remote = remote and re.sub(r"^[^/]*@", "", without_credentials(remote))
    subject = without_credentials(subject.encode(errors="replace").decode())
    when = datetime.fromisoformat(time)
    return Commit(
        sha=sha, time=when if when.year > 1970 else None, dirty=dirty, subject=subject, repository=remote
    )
