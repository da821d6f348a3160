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
from tailgate.files.opening import file_digest
from tailgate.frameworks.torch.state import under_adapter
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
# Settings that change no text, or that saving and trainers rewrite.
_IDLE = re.compile(r"^_|_version$|^(pad|bos)_token_id$|cache|compile|^output_|^return_dict")
_RELATIVE_IMPORT = re.compile(r"^\s*from\s+\.([\w.]*)\s+import\s+(\([^)]*|.*)", re.MULTILINE)
_NAMING_CODE = ("config.json", "tokenizer_config.json")
_GENERATE = "custom_generate/generate"  # a folder's own decoding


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


def generation_settings(model: Any) -> dict[str, Any]:
    """Return the generation settings that are set. An adapter's are those saved with it or its base."""
    inner = under_adapter(model)
    config = getattr(inner, "generation_config", None)
    settings = json.loads(config.to_json_string()) if config else {}
    if inner is not model:
        name, revision = "generation_config.json", getattr(inner.config, "_commit_hash", None)
        own = _saved_json(ORIGINS[model].name, name) if model in ORIGINS else {}
        settings = own or _saved_json(inner.config.name_or_path, name, revision) or settings
        settings.pop("eos_token_id", None)  # a trainer sets it, and does not save it with an adapter
    elif isinstance(end := settings.get("eos_token_id"), int):
        settings["eos_token_id"] = [end]
    usual = import_extra("transformers", extra="transformers").GenerationConfig()
    return {
        key: value
        for key, value in settings.items()
        if not _IDLE.search(key) and value != getattr(usual, key, None)
    }


def custom_code(model: Any) -> list[str]:
    """Describe the code that `trust_remote_code` would run from the folders of a model and of its base."""
    inner = under_adapter(model)
    places = [ORIGINS[model].name] if model in ORIGINS else []
    if inner is not model or type(inner).__module__.startswith("transformers_modules."):
        places.append(inner.config.name_or_path)
    # A class in another repository is known by its name alone.
    found = {own for own in _classes_in(getattr(inner.config, "auto_map", None)) if "--" in own}
    for folder in (Path(own) for own in places if own and Path(own).is_dir()):
        maps = [_saved_json(str(folder), file).get("auto_map") for file in _NAMING_CODE]
        waiting, seen = [_GENERATE], set()
        for name in _classes_in(maps):
            waiting.append(module := name.rpartition(".")[0])
            found |= {name} if _code_file(folder, module) else set()  # saving can leave a name with no file
        while waiting:
            if (module := waiting.pop()) not in seen and (file := _code_file(folder, module)):
                seen.add(module)
                found.add(f"{module} {file_digest(file)}")
                for source, names in _RELATIVE_IMPORT.findall(file.read_text(errors="replace")):
                    imported = [source.replace(".", "/")] if source else re.findall(r"\w+", names)
                    waiting += [Path(module).parent.joinpath(own).as_posix() for own in imported]
    return sorted(found)


def _classes_in(auto_map: Any) -> list[str]:
    return re.findall(r'"([\w./-]+\.\w+)"', json.dumps(auto_map))


def _code_file(folder: Path, module: str) -> Path | None:
    file = folder / f"{module}.py"
    return file if re.fullmatch(r"[\w-]+(/[\w-]+)*", module) and os.path.isfile(file) else None  # noqa: PTH113


def _saved_json(place: str, name: str, revision: str | None = None) -> dict[str, Any]:
    with suppress(ValueError, OSError):
        file = place and saved_file(place, name, revision=revision, local_files_only=True)
        if file and isinstance(held := json.loads(Path(file).read_bytes()), dict):
            return held
    return {}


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
