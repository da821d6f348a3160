"""A first project, made to fit what a folder already holds."""

import json
import os
import re
import shutil
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from string import Template
from typing import Literal

from tailgate.errors import InputError
from tailgate.files.atomic import write_atomically
from tailgate.project import config, schema

Gated = Literal["classifier", "fine-tune", "assistant"]

_HERE = Path(__file__).parent
_MOST_ENTRIES = 2000
_TABLE = r"[^/]*\.(csv|tsv|jsonl|parquet)"
# What a project can name: the end of its path, and what to write if the folder has none.
_SOUGHT = {
    "people": (rf"(customers|people|patients|clients|users|kunden){_TABLE}", "customers.csv"),
    "prompt": (r"(system.?)?prompt\.(txt|md)", "prompt.txt"),
    "documents": (r"(confidential|internal|private)([_-]doc\w*)?", "confidential/"),
    "model": (r"adapter_config\.json|model[-\dof]*\.safetensors", "model/model.safetensors"),
    "members": (rf"train{_TABLE}", "train.jsonl"),
    "non_members": (rf"(held.?out|test|val|eval){_TABLE}", "held_out.jsonl"),
    "classifier": (r".*\.(joblib|pkl|skops|cbm|ubj|onnx|pt|ckpt|npy)", ""),
    "code": (r".*\.(py|ipynb)", ""),
}


def _found(folder: Path) -> dict[str, list[str]]:
    """The paths of each sought sort, in the folder and the two levels under it."""
    entries = (path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth))
    names = (path.relative_to(folder).as_posix() for path in entries)
    shown = (name for name in names if not re.search(r"(^|/)(\.|venv|node_modules)", name))
    listed = sorted(islice(shown, _MOST_ENTRIES), key=lambda name: (name.count("/"), name))
    return {
        key: [n for n in listed if re.fullmatch(end, Path(n).name, re.I)] for key, (end, _) in _SOUGHT.items()
    }


def _start(path: Path) -> str:
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(20_000)
    return ""


def detect(folder: Path) -> Gated:
    """Return what the files in a folder suggest is being gated; an assistant if nothing does."""
    found = _found(folder)
    code = "".join(_start(folder / name) for name in found["code"][:50])
    if found["model"] or re.search(r"(import|from) (peft|trl)\b|ForCausalLM", code):
        return "fine-tune"
    is_classifier = found["classifier"] or re.search(
        "(import|from) (sklearn|xgboost|lightgbm|catboost)", code
    )
    return "classifier" if is_classifier and not (found["prompt"] or found["documents"]) else "assistant"


def _contents(folder: Path, gated: Gated) -> dict[str, str]:
    found = _found(folder)
    if gated == "classifier" or (gated == "assistant" and not any(found.values())):
        source = _HERE / ("classifier" if gated == "classifier" else "sample")
        paths = [path for path in sorted(source.rglob("*.*")) if path.suffix != ".pyc"]
        return {path.relative_to(source).as_posix(): path.read_text("utf-8") for path in paths}
    names = {key: next(iter(found[key]), default) for key, (_, default) in _SOUGHT.items()}
    id_column = re.search(r"\b(\w+_)?id\b", _start(folder / names["people"]).split("\n")[0], re.I)
    names |= {"model": f"./{Path(names['model']).parent}", "id": id_column[0] if id_column else "id"}
    quoted = {key: n if re.fullmatch(r"[\w./-]+", n) else json.dumps(n) for key, n in names.items()}
    return {config.FILE_NAME: Template((_HERE / f"{gated}.yaml").read_text("utf-8")).safe_substitute(quoted)}


def write_starter(folder: Path, gated: Gated = "assistant") -> list[Path]:
    """Write the project's files, none of which may exist yet, and return their paths.

    In a folder that holds nothing to gate, an assistant's project comes with a stand-in and runs at once.
    """
    contents = _contents(folder, gated)
    for name in contents:
        if os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name}: exists already, and nothing was written. "
                "Name a new folder, as in `tailgate init privacy`."
            )
    contents[schema.FILE_NAME] = schema.project_schema()
    with ExitStack() as undo:  # part of a project would stand in the way of a second try
        for name, content in contents.items():
            if "/" in name and not (folder / name).parent.exists():
                undo.callback(shutil.rmtree, (folder / name).parent, ignore_errors=True)
            write_atomically(folder / name, content)
            undo.callback((folder / name).unlink)
        undo.pop_all()
    return [folder / name for name in contents]
