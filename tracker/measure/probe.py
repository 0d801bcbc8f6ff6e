"""A probe as the host drives it: plan cases, then take their samples one at a time."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from packaging.version import Version

from tracker import display
from tracker.document import Environment, Machine, Result, Sample
from tracker.errors import InputError, TrackerError, refusing_invalid
from tracker.measure import environment as variables
from tracker.measure.cases import Axes, Case, Offer, check_names, sweep
from tracker.measure.eager import EagerSide
from tracker.measure.events import of_kind, project_path, shortened, storable
from tracker.measure.git import repository_root
from tracker.measure.lock import machine_lock
from tracker.measure.machine import describe_machine
from tracker.measure.options import DEFAULT_SAMPLES, Options
from tracker.measure.parent import PREPARATION_LIMIT_S, Outcome, Parent
from tracker.measure.samples import to_sample
from tracker.measure.scratch import MARK, scratch_folder
from tracker.measure.states import COMPILE_THREADS, CacheStates
from tracker.measure.workloads import Workload

COUNTING_SLOWDOWN = 3
# For timing later steps. The samples of a case share it.
RUN_TIME_BUDGET_S = 0.6
OLDEST_TORCH = (2, 1)
# Or even a compile for the CPU would start CUDA, and Triton's workers.
_WITHOUT_GPUS = {"CUDA_VISIBLE_DEVICES": "", "TORCH_WARM_POOL": "0"}
# No pool survives a fork. Each sample starts its own.
_WITHOUT_POOLS = {COMPILE_THREADS: "1", "TORCH_WARM_POOL": "0"}


class DeviceError(TrackerError):
    """torch works, but not on the device that was asked for."""


class Probe:
    """A context manager, which holds the machine's lock while it is open.

    `cwd` is where samples run, `import_paths` come first on their path, and `redirects` send imports
    from one directory tree to another. After opening, `device` is never `auto`.
    """

    def __init__(
        self,
        python: str | Path | None = None,
        options: Options | None = None,
        *,
        cwd: Path | None = None,
        import_paths: Sequence[Path] = (),
        redirects: Mapping[Path, Path] | None = None,
    ) -> None:
        self.python = variables.find_interpreter(python)
        self.options = options or Options()
        self._cwd = (cwd or Path.cwd()).resolve()
        self._first_paths = [str(path.resolve()) for path in import_paths]
        self._redirects = {str(a.resolve()): str(b.resolve()) for a, b in (redirects or {}).items()}
        self._parent: Parent | None = None
        self._killed = False
        self._gpu: str | None = None
        self._projects: dict[Workload, Path] = {}
        self._setups: dict[str, list[dict[str, Any]]] = {}

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(machine_lock())
            self._open(stack.enter_context(scratch_folder()), stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def kill(self) -> None:
        """From any thread. The call in progress, and any later one, raises ProbeKilledError."""
        self._killed = True
        if self._parent:
            self._parent.kill()

    def plan(self, workloads: Sequence[Workload], axes: Axes | None = None) -> list[Case]:
        """Imports each file and builds nothing. Raises InputError for whatever is misspelt."""
        offers = {workload: self._describe(workload) for workload in dict.fromkeys(workloads)}
        names = [offer.name for offer in offers.values()]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise InputError(f"two workloads are named {twice}: give one of them another NAME")
        check_names(axes or {}, list(offers.values()))
        try:
            cases = [
                Case(workload, offer.name, params, defaults, workload.source_hash(), *setup)
                for workload, offer in offers.items()
                for params, defaults in sweep(offer, axes or {})
                for setup in self.options.setups
            ]
            with refusing_invalid():
                for case in cases:
                    self.result(case, []).model_dump_json()
        except ValueError as error:
            raise InputError(f"a param cannot be stored: {error}") from None
        return cases

    def prepare(self) -> None:
        """Get the toolchain ready and warm up, which the first sample would otherwise wait for."""
        self._states.warm_up()

    def sample(self, case: Case, counted: bool = False) -> Sample:
        """A timeout, a crash or an exception is a sample too, with its cause."""
        job = self._job("sample", case.workload, case.backend, case.mode)
        job |= {"params": case.params, "device": self.device, "counted": counted}
        job |= {
            "cache": self.options.cache,
            "budget_s": RUN_TIME_BUDGET_S / max(self.options.samples, DEFAULT_SAMPLES),
        }
        timeout = self.options.timeout * (COUNTING_SLOWDOWN if counted else 1)
        outcome = self._states.sample(job, timeout, case.identity)
        self._setups.setdefault(case.identity, []).extend(of_kind(outcome.events, "setup"))
        project = self._project(case.workload)
        sample = to_sample(outcome, counted, [self._redirected(project), project, self._cwd])
        if sample.status == "ok" and not counted:
            self._eager.complete(sample, outcome, job, case.identity)
        return sample

    def result(self, case: Case, samples: Sequence[Sample]) -> Result:
        """Labelled with the backend and mode that ran in the samples that this probe took of the case."""
        setups = self._setups.get(case.identity, [])
        setups = [setup for setup in setups if setup["ran"]] or setups
        if not setups and any(sample.status != "ok" for sample in samples):
            # Under another label, a case that broke would pass for a new one.
            written = {} if case.backend else case.workload.written_setup()
            setups = [written | ({"mode": case.mode} if case.mode else {})]

        def label(name: str, default: str) -> str:
            return "+".join(sorted({setup.get(name, default) for setup in setups}))[:200] or default

        source = project_path(str(case.workload.path), [self._project(case.workload)])
        return Result(
            workload=case.name,
            params=case.params,
            defaults=case.defaults or None,
            device=self.device,
            backend=label("backend", case.backend or "inductor"),
            mode=label("mode", case.mode or "default"),
            cache=self.options.cache,
            source=None if case.workload.built_in else storable(source),
            source_hash=case.source_hash,
            samples=list(samples),
        )

    def environment(self, name: str | None = None) -> Environment:
        return variables.describe_environment(name, self._states.facts(), self._user_variables)

    def machine(self, name: str | None = None) -> Machine:
        return describe_machine(name, self._gpu)

    def _open(self, scratch: Path, stack: ExitStack) -> None:
        caches = scratch / "caches"
        self._user_variables = variables.process_environment(caches) | variables.activation(self.python)
        # Sets iterate in one order, and asking whether there is a GPU does not start CUDA.
        env = self._user_variables | {MARK: str(scratch), "PYTHONHASHSEED": "0"}
        env["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
        hidden = _WITHOUT_GPUS if self.options.device == "cpu" else {}
        imports = {"first_paths": self._first_paths, "redirects": self._redirects}
        self._parent = Parent(self.python, scratch, self._cwd, env | hidden | _WITHOUT_POOLS, imports)
        stack.callback(self._parent.close)
        if self._killed:
            self._parent.kill()
        found = self._parent.ask("import_torch")
        self.torch: str = found["facts"]["torch"]
        if Version(self.torch.partition("+")[0]).release < OLDEST_TORCH:
            raise TrackerError(f"{self.python} has torch {self.torch}; measuring needs 2.1 or newer")
        self.device = self._choose_device(found["gpus"], found["facts"]["cuda"])
        env |= _WITHOUT_GPUS if self.device == "cpu" else {}
        build = f"{self.python} {self.torch} {found['facts']['torch_commit']}"
        self._states = CacheStates(self._parent, caches, env, self.options, self.device, build)
        self._eager = EagerSide(self._states, scratch / "reference", self.options.timeout)
        if self.device != "cpu":
            job = {"job": "name_gpu", "device": self.device}
            self._gpu = _answer(self._states.run(job, PREPARATION_LIMIT_S), DeviceError, self.device)

    def _choose_device(self, gpus: int, cuda: str | None) -> str:
        wanted = self.options.device
        if wanted in ("auto", "cpu"):
            return "cuda" if gpus and wanted == "auto" else "cpu"
        if int(wanted.partition(":")[2] or 0) >= gpus:
            sees = f"sees {display.counted(gpus, 'GPU')}" if cuda or gpus else "is built without CUDA"
            raise DeviceError(f"--device {wanted}: there is no such GPU; torch {self.torch} {sees}")
        return wanted

    def _describe(self, workload: Workload) -> Offer:
        job = self._job("describe", workload, *self.options.setups[0]) | {"setups": self.options.setups}
        outcome = self._states.run(job, max(self.options.timeout, 120))
        offer = _answer(outcome, InputError, workload.path.stem if workload.built_in else str(workload.path))
        return Offer(**offer | {"name": offer["name"] or workload.path.stem})

    def _job(self, kind: str, workload: Workload, backend: str | None, mode: str | None) -> dict[str, Any]:
        folders = [] if workload.built_in else [workload.path.parent, self._cwd, self._project(workload)]
        paths = dict.fromkeys([*self._first_paths, *(str(self._redirected(folder)) for folder in folders)])
        job = {"job": kind, "file": str(workload.path), "built_in": workload.built_in}
        return job | {"import_paths": list(paths), "backend": backend, "mode": mode}

    def _project(self, workload: Workload) -> Path:
        if workload not in self._projects:
            folder = workload.path.parent
            around = self._cwd if folder.is_relative_to(self._cwd) else folder
            self._projects[workload] = folder if workload.built_in else repository_root(folder) or around
        return self._projects[workload]

    def _redirected(self, path: Path) -> Path:
        for source, target in self._redirects.items():
            if path.is_relative_to(source) and not path.is_relative_to(target):
                return target / path.relative_to(source)
        return path


def _answer(outcome: Outcome, error: type[TrackerError], subject: str) -> Any:
    if outcome.status != "ok":
        stack = shortened(outcome.stack, 3_000)
        raise error(f"{subject}: {shortened(outcome.message, 2_000)}" + (f"\n{stack}" if stack else ""))
    return outcome.answer
