from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import Project, holds_other

_OPENINGS = (b'{"id": "other_', b'{"id": "system_prompt-', b'{"id": "documents-')


def command(
    project: Project = Path("tailgate.yaml"),
    out: Annotated[Path, typer.Option("--out", "-o", help="The new file.")] = Path("tailgate-probes.jsonl"),
) -> None:
    """Write the project's probes to a file that only you can read. Nothing is sent."""
    import json
    import secrets

    from tailgate.errors import InputError
    from tailgate.files.atomic import write_atomically
    from tailgate.probing.case import as_record
    from tailgate.project.config import ProjectFile
    from tailgate.project.probes import build_families

    file = ProjectFile(project)
    probes, people, policy = file.project.probes, file.project.people, file.project.policy
    if not probes:
        raise InputError(f"{file.path}: has no probes. Add some, such as `probes: {{other_sessions: {{}}}}`.")
    if holds_other(out, *_OPENINGS):
        raise InputError(f"{out}: holds something other than probes. Name another file with --out.")
    with file.blaming():
        nonce = secrets.token_hex()
        families = build_families(probes, people, folder=file.folder, policy=policy, nonce=nonce)
    records = [as_record(case) for family in families for case in family.cases]
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    write_atomically(out, "".join(lines), private=True)
    print(f"Wrote {len(records):,} probes and controls to {out}. It holds your data: keep it out of Git.")
