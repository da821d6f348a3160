"""Where a loaded model came from, and what lies there untested."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from tailgate.errors import import_extra
from tailgate.outputs.redaction import redact

# Weights, optimiser states, and archives that could hold either.
_WEIGHTS = (
    *(".safetensors", ".bin", ".pt", ".pth", ".ckpt", ".distcp", ".pkl", ".npz", ".h5", ".keras", ".msgpack"),
    *(".gguf", ".onnx", ".tflite", ".pt2", ".pte", ".engine", ".zip", ".tar", ".tar.gz", ".tgz"),
)
_SETTINGS = ("training_args.bin", "scheduler.pt", "scaler.pt", "rng_state")
_TEXT = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".log", ".md", ".html", ".ipynb")
_PACKED = (".parquet", ".arrow", ".feather", ".npy", ".db", ".sqlite", ".xlsx", ".gz", ".zst", ".bz2", ".xz")
_TOKEN_IDS = re.compile(rb'"input_ids": ?\[\d')
_PLAIN_RUN = re.compile(r"\w[\w ,.-]{23,60}")  # which no format of records escapes, unless it is not ASCII
_MOST_RUNS, _SEARCHED = 200, 1 << 25  # the second is in bytes


class Origin(NamedTuple):
    """The folder or hub `name` that a model was loaded from, and the `tokenizer` that came with it."""

    name: str
    tokenizer: Any


ORIGINS: WeakKeyDictionary[Any, Origin] = WeakKeyDictionary()


def saved_file(name: str, file: str, **where: Any) -> str | None:
    """Return where a model's file lies on this machine; None when the model has no such file."""
    cached_file = import_extra("transformers.utils", extra="transformers").cached_file
    try:
        found: str | None = cached_file(name, file, **where)
        return found
    except OSError:
        return None


def loaded_tokenizer(model: Any) -> Any:
    """Return the tokenizer that `load_model` gave with `model`; None for a model from elsewhere."""
    return ORIGINS[model].tokenizer if model in ORIGINS else None


def untested_weights(model: Any) -> str | None:
    """Say which weights in the folder that `load_model` read are no part of `model`; None if none are."""
    if model not in ORIGINS:
        return None
    name = ORIGINS[model].name
    # An adapter's base may lie in the adapter's folder.
    bases = [model.config.name_or_path] if hasattr(model, "peft_config") else []
    loaded = {os.path.realpath(Path(own, file)) for own in (name, *bases) for file in _loaded_files(own)}
    others = sorted(
        file
        for file in _listed_files(name)
        if file.lower().endswith(_WEIGHTS) and not Path(file).name.startswith(_SETTINGS)
        if os.path.realpath(Path(name, file)) not in loaded
    )
    if not others:
        return None
    return (
        f"The model's folder holds other weights or optimiser states, such as {redact(others[0])}, which "
        "were not tested. Move them out, or save the model in a folder of its own. If only answers are "
        "released, say `release: queries`."
    )


def file_of_records(model: Any, texts: list[str]) -> str | None:
    """Say which file in the folder that `load_model` read holds several members' `texts`, or could."""
    runs = Counter(run for text in texts for run in set(_PLAIN_RUN.findall(text)))
    own = [run.encode() for run, holders in runs.items() if holders == 1][:_MOST_RUNS]

    def may_hold(file: Path) -> bool:
        if not file.name.lower().endswith(_TEXT):
            return file.name.lower().endswith(_PACKED)
        with file.open("rb") as opened:
            start = opened.read(_SEARCHED)
        return bool(_TOKEN_IDS.search(start)) or sum(run in start for run in own) > 1

    folder = Path(ORIGINS[model].name)
    files = sorted(_listed_files(str(folder))) if folder.is_dir() else ()
    for file in (own for own in files if (folder / own).is_file() and may_hold(folder / own)):
        return (
            f"The model's folder may hold members' records, in {redact(file)}. Move it out or, if only "
            "answers are released, say `release: queries`."
        )
    return None


def _loaded_files(name: str) -> set[str]:
    """Return the files that loading reads. One whole file goes before the shards of an index."""
    whole = "model.safetensors"
    adapter = {"adapter_model.safetensors"} if saved_file(name, "adapter_config.json") else set()
    if saved_file(name, whole) or not (index := saved_file(name, f"{whole}.index.json")):
        return {whole, *adapter}
    return {*json.loads(Path(index).read_bytes())["weight_map"].values(), *adapter}


def _listed_files(name: str) -> Iterator[str]:
    """Yield the path of each file in a folder or on the hub; offline, of each that was downloaded."""
    folder = Path(name)
    if not folder.is_dir():
        with suppress(Exception):  # the hub's client and its HTTP library share no narrower class
            yield from import_extra("huggingface_hub", extra="transformers").list_repo_files(name)
            return
        folder = Path(str(saved_file(name, "adapter_config.json") or saved_file(name, "config.json"))).parent
    seen = set()
    for parent, subfolders, files in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        subfolders[:] = [own for own in subfolders if os.path.realpath(Path(parent, own)) not in seen]
        yield from (Path(parent, file).relative_to(folder).as_posix() for file in files)
