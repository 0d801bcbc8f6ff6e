"""What experiments ask of git. Commits are checked out beside the user's checkout, never in it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tracker.errors import InputError
from tracker.measure.git import GitError, run_git
from tracker.measure.scratch import scratch_folder

_WORKTREE = "ctrack-worktree"


@dataclass(frozen=True)
class Repository:
    root: Path

    def sha(self, ref: str) -> str:
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            shallow = self.git("rev-parse", "--is-shallow-repository") == "true"
            hint = "; the clone is shallow, so fetch it first" * shallow
            raise InputError(f"{ref!r} is no commit in {self.root}{hint}") from None

    def line_between(self, good: str, bad: str) -> list[str]:
        """The descendants of `good` along the first parents of `bad`, oldest first and ending in `bad`."""
        descendants = set(self.git("rev-list", "--ancestry-path", f"{good}..{bad}").split())
        line = self.git("rev-list", "--first-parent", "--reverse", f"{good}..{bad}").split()
        return [sha for sha in line if sha in descendants]

    def merged_branch(self, sha: str) -> tuple[str, str] | None:
        """Where it forked and where it ends, if the commit merges one branch."""
        parents = self.git("rev-parse", f"{sha}^@").split()
        with suppress(GitError):  # unrelated histories have no fork
            if len(parents) == 2:
                return self.git("merge-base", *parents), parents[1]
        return None

    def file_at(self, sha: str, path: Path) -> bytes | None:
        if path.is_relative_to(self.root):
            with suppress(GitError):
                return run_git(
                    self.root, "cat-file", "--filters", f"{sha}:{path.relative_to(self.root).as_posix()}"
                )
        return None

    @contextmanager
    def worktree(self, sha: str) -> Iterator[Path]:
        self._forget_abandoned_worktrees()
        with scratch_folder() as folder:
            tree = folder / _WORKTREE
            self.git("worktree", "add", "--detach", str(tree), sha)
            try:
                if self._uses_submodules():
                    Repository(tree).git("submodule", "update", "--init", "--recursive")
                yield tree
            finally:
                with suppress(GitError):
                    self.git("worktree", "remove", "--force", "--force", str(tree))

    def copy_generated_modules(self, tree: Path) -> None:
        """Installing a project may write modules such as _version.py, which git ignores and imports need."""
        listing = self.git("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        for name in listing.split("\0"):
            if name.endswith(".py") and (tree / name).parent.is_dir() and not os.path.lexists(tree / name):
                shutil.copy(self.root / name, tree / name, follow_symlinks=False)

    def git(self, *arguments: str) -> str:
        return os.fsdecode(run_git(self.root, *arguments)).strip()

    def _uses_submodules(self) -> bool:
        """Those that the user never checked out are not worth a download."""
        if not (self.root / ".gitmodules").exists():
            return False
        return any(not line.startswith("-") for line in self.git("submodule", "status").splitlines())

    def _forget_abandoned_worktrees(self) -> None:
        """Ours only, which a killed command left registered."""
        for line in self.git("worktree", "list", "--porcelain").splitlines():
            kind, _, path = line.partition(" ")
            if kind == "worktree" and Path(path).name == _WORKTREE and not Path(path).parent.exists():
                with suppress(GitError):
                    self.git("worktree", "remove", "--force", path)


def ancestry(sha: str) -> list[str]:
    """The commit and all before it, if the repository of the working directory has it."""
    try:
        return Repository(Path.cwd()).git("rev-list", "--end-of-options", sha, "--").split()
    except GitError:
        return []
