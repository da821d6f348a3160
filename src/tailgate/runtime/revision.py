"""The revision of the user's code."""

import subprocess
from pathlib import Path


def code_revision(folder: Path) -> str | None:
    """Return the Git commit that `folder` is at, with `+changes` after edits; None outside Git."""
    command = ["git", "describe", "--always", "--abbrev=40", "--exclude=*", "--dirty=+changes"]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
