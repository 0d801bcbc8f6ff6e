"""Puts each sample's process and caches into the state that its case names."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tracker.measure.environment import READ_ON_IMPORT, owned_caches
from tracker.measure.options import Options
from tracker.measure.parent import Outcome, Parent
from tracker.measure.toolchain import ISA_FOLDER, Toolchain
from tracker.metrics import EAGER_BACKEND, TORCHSCRIPT

COMPILE_THREADS = "TORCHINDUCTOR_COMPILE_THREADS"
_WITHOUT_INDUCTOR = ("eager", "aot_eager", "aot_eager_decomp_partition", EAGER_BACKEND, TORCHSCRIPT)


class CacheStates:
    def __init__(
        self, parent: Parent, caches: Path, env: Mapping[str, str], options: Options, device: str, build: str
    ) -> None:
        self._parent, self._caches, self._env, self._cache = parent, caches, dict(env), options.cache
        self._toolchain = Toolchain(caches, build)
        self._owned = {"owned_variables": list(owned_caches(caches))}
        self._isa = caches / ISA_FOLDER
        self._inductor = any(backend not in _WITHOUT_INDUCTOR for backend, _ in options.setups)
        # On a GPU any compile starts CUDA, after which a process cannot fork.
        self._order = options.warm_up or "before-fork"
        if device != "cpu" and self._order == "before-fork":
            self._order = "after-fork"
        self._can_fork = parent.ask("import_dynamo")["can_fork"]
        self._facts: dict[str, Any] = {}
        self._warmed = False
        self._exported: dict[str, dict[str, str]] = {}
        self._last_env: Mapping[str, str] | None = None
        self._filled: dict[tuple[str, bool], Path] = {}

    def facts(self) -> dict[str, Any]:
        """The environment's, which take the ISA probe to complete."""
        if not self._facts:
            answer = self._parent.ask("prepare", isa_folder=str(self._isa))
            self._facts, self._can_fork = answer["facts"], answer["can_fork"]
            self._toolchain.keep_new()
        return self._facts

    def warm_up(self) -> None:
        self.facts()
        if self._cache == "cold" and self._order == "before-fork" and self._can_fork and not self._warmed:
            answer = self._parent.ask("warm_up", inductor=self._inductor)
            self._warmed, self._can_fork = True, answer["can_fork"]
            self._settle_toolchain(whole=answer["complete"])

    def run(self, job: Mapping[str, Any], timeout: float) -> Outcome:
        """A job that is not measured."""
        forks = self._can_fork and job.get("file") not in self._exported
        env = (
            None
            if forks
            else self._env | self._exported.get(job.get("file", ""), {}) | {COMPILE_THREADS: "1"}
        )
        return self._parent.run({**self._owned, **job}, timeout, env)

    def repeat(self, job: Mapping[str, Any], timeout: float) -> Outcome:
        """A job that is not measured, on the caches that the last sample left, so that it compiles little."""
        threads = {} if self._last_env else {"compile_threads": self._env.get(COMPILE_THREADS)}
        outcome = self._parent.run({**self._owned, **job, **threads}, timeout, self._last_env)
        self._settle_toolchain(whole=outcome.status == "ok")
        return outcome

    def sample(self, job: Mapping[str, Any], timeout: float, case: str) -> Outcome:
        self.warm_up()
        job = {**self._owned, **job}
        if job["file"] not in self._exported:
            outcome = self._sample(job | {"read_on_import": READ_ON_IMPORT}, timeout, case)
            if not outcome.answer:
                return outcome
            # The file sets variables that torch reads on import, so its samples need new processes.
            self._exported[job["file"]] = outcome.answer
        return self._sample(job, timeout, case)

    def _sample(self, job: Mapping[str, Any], timeout: float, case: str) -> Outcome:
        if self._cache == "fresh":
            shutil.rmtree(folder := self._caches.with_name("fresh"), ignore_errors=True)
            return self._take(job, timeout, self._new_process(job) | owned_caches(folder))

        def take() -> Outcome:
            return self._cold(job, timeout) if self._cache == "cold" else self._warm(job, timeout, case)

        outcome = take()
        # It needed a header that the warm-up did not, so the toolchain was not ready; now it is.
        if self._settle_toolchain(whole=outcome.status == "ok"):
            outcome = take()
            self._settle_toolchain(whole=outcome.status == "ok")
        return outcome

    def _cold(self, job: Mapping[str, Any], timeout: float) -> Outcome:
        self._empty_caches()
        warm_up = {"warm_up": True, "inductor": self._inductor, "isa_folder": str(self._isa)}
        if not self._can_fork or self._order == "new-process" or job["file"] in self._exported:
            return self._take({**job, **warm_up}, timeout, self._new_process(job))
        threads = {} if job["counted"] else {"compile_threads": self._env.get(COMPILE_THREADS)}
        return self._take({**job, **threads, **({} if self._warmed else warm_up)}, timeout, None)

    def _warm(self, job: Mapping[str, Any], timeout: float, case: str) -> Outcome:
        # A counted sample has caches of its own: some releases put the thread count in their keys.
        key = (case, job["counted"])
        folder = self._filled.get(key) or self._caches.with_name(f"warm-{len(self._filled)}")
        env = self._new_process(job)
        if key not in self._filled:
            shutil.rmtree(folder, ignore_errors=True)
            if self._isa.exists():
                shutil.copytree(self._isa, folder / "inductor")
        env |= owned_caches(folder) | {"TMPDIR": env["TMPDIR"]}  # the headers are shared
        if key not in self._filled:
            filling = self._parent.run({**job, "counted": False}, timeout, env)
            if filling.status != "ok" or filling.answer:
                return filling
            self._settle_toolchain(whole=True)
            self._filled[key] = folder
        return self._take(job, timeout, env)

    def _take(self, job: Mapping[str, Any], timeout: float, env: Mapping[str, str] | None) -> Outcome:
        self._last_env = env
        return self._parent.run(job, timeout, env)

    def _new_process(self, job: Mapping[str, Any]) -> dict[str, str]:
        threads = {COMPILE_THREADS: "1"} if job["counted"] else {}
        return self._env | self._exported.get(job["file"], {}) | threads

    def _empty_caches(self) -> None:
        """In place, since the parent remembers paths. Only the toolchain stays."""
        for folder in self._caches.iterdir():
            for path in folder.iterdir() if folder != self._isa else ():
                if path.is_symlink() or not path.is_dir():
                    path.unlink()
                elif not (path / "precompiled_headers").exists():
                    shutil.rmtree(path, ignore_errors=True)

    def _settle_toolchain(self, whole: bool) -> bool:
        if not whole:
            self._toolchain.drop_new()
        return self._toolchain.keep_new()
