"""The project file, `tailgate.yaml`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.typed import KeyPath, SettingError, convert, unknown_name
from tailgate.files.yaml_file import read_yaml
from tailgate.gate.metric import CANARY_EXPOSURE, EXTRACTION, MEASURED_TPR, MEMBERSHIP_TPR
from tailgate.gate.policy import Policy, Rule
from tailgate.outputs.config import EvaluatorConfig
from tailgate.project.canaries import CanariesConfig
from tailgate.project.membership import MembershipConfig
from tailgate.project.probes import PeopleConfig, ProbesConfig, under
from tailgate.systems.config import SystemConfig

FILE_NAME = "tailgate.yaml"


class Project(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What to measure before a release, and the rules that judge it. Paths are relative to this file."""

    name: str = ""
    membership: MembershipConfig | None = None
    canaries: CanariesConfig | None = None
    dataset: Path | None = None
    system: SystemConfig | None = None
    evaluators: list[EvaluatorConfig] = []
    people: PeopleConfig | None = None
    probes: ProbesConfig | None = None
    slice_by: str | list[str] = []
    baseline: Path | None = None
    policy: Policy = Policy()

    def __post_init__(self) -> None:
        self._check_outputs()
        names = self.metric_names()
        for position, rule in enumerate(self.policy.rules):
            if rule.metric not in names:
                place = ("policy", "rules", position, "metric")
                raise SettingError(place, unknown_name("metric", rule.metric, names))
        if not (ruled := {rule.metric for rule in self.full_policy.rules}):
            raise SettingError(
                ("policy",),
                "there are no rules, so this run could never fail. "
                "Add one under `rules`, such as {id: no-leak, metric: ..., max_failures: 0}.",
            )
        for block, metrics in self._metrics().items():
            if not ruled & set(metrics):
                limit = "max_failures: 0" if block[0] == "evaluators" else "max: ..."
                fix = f"Add {{id: ..., metric: {metrics[0]}, {limit}}} to `policy.rules`, or remove it."
                raise SettingError(block, f"has no rule, so a leak could not fail the run. {fix}")
        try:
            self.policy.check_metrics(names)
        except InputError as error:
            raise SettingError(("policy", "rules"), str(error)) from None

    def _check_outputs(self) -> None:
        given = {key: getattr(self, key) for key in ("dataset", "system", "evaluators")}
        if self.probes:
            given = {"probes": self.probes, "system": self.system}
            if self.system and self.system.recorded:
                raise SettingError(("probes",), "recorded outputs cannot be probed. Give a live `system`.")
        elif self.people:
            raise SettingError(("people",), "only probes read it. Add `probes: {other_people: {}}`.")
        if any(given.values()) and not all(given.values()):
            missing = " and ".join(f"`{key}`" for key, value in given.items() if not value)
            present = next(key for key, value in given.items() if value)
            raise SettingError((present,), f"checking outputs also needs {missing}. Add what is missing.")
        taken = {MEMBERSHIP_TPR, MEASURED_TPR, EXTRACTION, CANARY_EXPOSURE, *self._families()}
        for position, config in enumerate(self.evaluators):
            if config.criterion in taken:
                place = ("evaluators", position, "criterion")
                raise SettingError(place, "another metric has this name. Choose a new one.")
            taken.add(config.criterion)

    def _metrics(self) -> dict[KeyPath, list[str]]:
        """Return the metrics of each block and evaluator, by its place."""
        blocks = {"membership": self.membership, "canaries": self.canaries}
        metrics: dict[KeyPath, list[str]] = {(key,): b.metric_names() for key, b in blocks.items() if b}
        return metrics | {("evaluators", n): [config.criterion] for n, config in enumerate(self.evaluators)}

    def metric_names(self) -> list[str]:
        """Return the metrics that a run of this project gives."""
        return [name for names in self._metrics().values() for name in names] + self._families()

    def _families(self) -> list[str]:
        return self.probes.metric_names() if self.probes else []

    @property
    def full_policy(self) -> Policy:
        """The policy, with `max_failures: 0` for each family of probes that it has no rule for."""
        unruled = [name for name in self._families() if all(r.metric != name for r in self.policy.rules)]
        implied = [Rule(id=f"probes.{name}", metric=name, max_failures=0) for name in unruled]
        return replace(self.policy, rules=self.policy.rules + implied)


class ProjectFile:
    """A project, with what it takes to point an error at its line."""

    def __init__(self, path: Path) -> None:
        self.path = path / FILE_NAME if path.is_dir() else path
        self.folder = self.path.parent
        if not self.path.exists():
            raise InputError(f"{self.path}: does not exist. Check the path, or run `tailgate init`.")
        self._document = read_yaml(self.path)
        with self.blaming():
            self.project = convert(self._document.data, Project)

    @contextmanager
    def blaming(self, *block: str | int) -> Iterator[None]:
        """Give an error that is raised inside the file's name and the line of `block`."""
        try:
            with under(*block):
                yield
        except SettingError as error:
            raise InputError(f"{self.path}, line {self._document.line_of(error.path)}: {error}") from None
