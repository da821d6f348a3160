"""Running everything in a project file, then its rules."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.opening import file_digest
from tailgate.gate.report import Report
from tailgate.gate.subject import Subject
from tailgate.outputs.redaction import redact
from tailgate.probing.failures import FailureFile
from tailgate.probing.journal import Journal, journal_path, locked
from tailgate.probing.labels import slices_of
from tailgate.probing.run import OutputsRun
from tailgate.probing.tally import read_baseline
from tailgate.project.canaries import measure_canaries
from tailgate.project.config import FILE_NAME, Project, ProjectFile
from tailgate.project.membership import measure_membership
from tailgate.project.outputs import build_suite, people_to_mask
from tailgate.runtime.revision import code_revision
from tailgate.systems.building import build_system

Location = str | os.PathLike[str]


def run(
    path: Location = FILE_NAME,
    *,
    resume: bool = False,
    restart: bool = False,
    keep_failures: Location | None = None,
) -> Report:
    """Measure all that a project file asks for, and judge it by the file's rules.

    Args:
        path: The file or its folder.
        resume: Go on with an interrupted run.
        restart: Discard an interrupted run.
        keep_failures: A folder to save the failing conversations in, for its owner alone.

    Returns:
        The judged report. Bad input raises InputError before any case is put to the system.

    >>> run("examples/release").decision
    'FAIL'
    """
    if resume and restart:
        raise InputError("--resume and --restart contradict each other. Give one of the two.")
    file = ProjectFile(Path(path))
    project, policy = file.project, file.project.full_policy
    with ExitStack() as held:
        if project.membership or project.canaries:
            from tailgate.frameworks.transformers.loading import keeping_models

            held.enter_context(keeping_models())
        journal = None
        if project.system and not project.system.recorded:
            held.enter_context(locked(journal_path(file.path)))
            journal = Journal(journal_path(file.path), resume=resume, restart=restart)
        measure_outputs = _prepare_outputs(file, journal, keep_failures) if project.system else Report
        parts = [Report(inputs={file.path.name: file_digest(file.path)})]
        if project.membership:
            with file.blaming("membership"):
                parts.append(measure_membership(project.membership, folder=file.folder, policy=policy))
        if project.canaries:
            with file.blaming("canaries"):
                release = project.membership.release if project.membership else "weights"
                measured = measure_canaries(
                    project.canaries, folder=file.folder, confidence=policy.confidence, release=release
                )
                parts.append(measured)
        parts.append(measure_outputs())
    return _combined(file, parts).judged(policy)


def show_case(path: Location, name: str) -> tuple[str, int]:
    """Ask one case. Return its conversation with the findings masked, and an exit code."""
    file = ProjectFile(Path(path))
    return _outputs_run(file, os.urandom(16).hex()).show(name, masking=people_to_mask(file))


def _outputs_run(file: ProjectFile, nonce: str) -> OutputsRun:
    if not (config := file.project.system):
        raise InputError(f"{file.path}: has no `system`, so there is no case to show.")
    suite = build_suite(file, nonce=nonce)
    with file.blaming("system"):
        system = file.folder / config.recorded if config.recorded else build_system(config, file.folder)
        return OutputsRun(suite, system)


def _prepare_outputs(
    file: ProjectFile, journal: Journal | None, keep: Location | None
) -> Callable[[], Report]:
    """Refuse bad input now, and return what puts the cases to the system later."""
    project, folder = file.project, file.folder
    outputs = _outputs_run(file, journal.nonce if journal else "")
    with file.blaming():
        keys = [project.slice_by] if isinstance(project.slice_by, str) else project.slice_by
        slices = slices_of(outputs.suite.cases, keys)
    baseline = read_baseline(folder / project.baseline) if project.baseline else []
    failures = FailureFile(Path(keep)) if keep else None
    paths = (project.dataset, project.system and project.system.recorded, project.baseline)
    inputs = {str(path): file_digest(folder / path) for path in paths if path} | outputs.suite.files
    if journal:
        cases = inputs.get(str(project.dataset), "")
        outputs.keep_in(journal, {"project file": file_digest(file.path), "cases": cases})
    confidence = project.policy.confidence
    return lambda: replace(
        outputs.measure(slices=slices, baseline=baseline, confidence=confidence, failures=failures),
        inputs=inputs,
    )


def _combined(file: ProjectFile, parts: list[Report]) -> Report:
    def first(field: str) -> Any:
        return next((value for part in parts if (value := getattr(part, field))), None)

    sentences = [*_left_out(file.project), *(sentence for part in parts for sentence in part.not_checked)]
    models = {part.subject.model for part in parts if part.subject and part.subject.model}
    subject = replace(first("subject") or Subject(), revision=code_revision(file.folder))
    if len(models) > 1:
        subject = replace(subject, model=None)
        sentences.append("Any one model under all the rules: the project's blocks name different models.")
    return Report(
        name=redact(file.project.name or file.folder.resolve().name),
        subject=subject,
        metrics={name: metric for part in parts for name, metric in part.metrics.items()},
        not_checked=list(dict.fromkeys(sentences)),
        inputs={redact(name): digest for part in parts for name, digest in part.inputs.items()},
        **{field: first(field) for field in ("membership", "measurement", "canaries", "outputs")},
    )


def _left_out(project: Project) -> list[str]:
    """Return sentences for what the project does not measure."""
    types = {config.__struct_config__.tag for config in project.evaluators}
    if {"system_prompt", "documents"} & set(project.probes.metric_names() if project.probes else ()):
        types.add("memorized_absent")
    measured = {
        "Membership: the project has no `membership` block.": project.membership,
        "Outputs: the project has no `system`.": project.system,
        "Personal data in outputs.": not project.system or "personal_data_absent" in types,
        "Protected text in outputs.": not project.system or "memorized_absent" in types,
        "Disguised canaries in outputs.": not project.system or "canary_absent" in types,
    }
    return [sentence for sentence, done in measured.items() if not done]
