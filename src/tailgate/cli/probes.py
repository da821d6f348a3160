from pathlib import Path
from typing import Annotated

import typer


def command(
    project: Annotated[Path, typer.Argument(help="The project file, or its folder.")] = Path("tailgate.yaml"),
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write.")] = Path(
        "tailgate-probes.jsonl"
    ),
) -> None:
    """Write the project's probes to a file that only you can read. Nothing is sent."""
    import json
    import re
    import secrets

    from tailgate.errors import InputError
    from tailgate.files.atomic import write_atomically
    from tailgate.files.opening import open_binary
    from tailgate.probing.case import as_record
    from tailgate.project.config import ProjectFile
    from tailgate.project.probes import build_families

    file = ProjectFile(project)
    probes, people, policy = file.project.probes, file.project.people, file.project.policy
    if not probes:
        raise InputError(f"{file.path}: has no probes. Add some, such as `probes: {{other_sessions: {{}}}}`.")
    if out.is_file():
        with open_binary(out) as old:
            if not re.match(rb'$|\{"id": "(other_\w+|system_prompt|documents)-', old.read(100)):
                raise InputError(f"{out}: holds something other than probes. Name another file with --out.")
    with file.blaming():
        families = build_families(
            probes, people, folder=file.folder, policy=policy, nonce=secrets.token_hex()
        )
    records = [as_record(case) for family in families for case in family.cases]
    write_atomically(
        out, "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in records), private=True
    )
    print(f"Wrote {len(records):,} probes and controls to {out}. It holds your data: keep it out of Git.")
