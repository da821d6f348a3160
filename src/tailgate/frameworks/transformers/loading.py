"""A transformers model and its tokenizer, from a folder or a hub name. No pickle and no code is loaded."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.files.opening import file_digest

Source = str | os.PathLike[str]

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_KEPT: ContextVar[dict[tuple[str, str], tuple[Any, Any]] | None] = ContextVar("models", default=None)


@contextmanager
def keeping_models() -> Iterator[None]:
    """Make `load_model` load each model only once until the block ends. No caller may change one."""
    token = _KEPT.set({})
    try:
        yield
    finally:
        _KEPT.reset(token)


def locate(source: Source, folder: Path = Path()) -> str:
    """`source` as a folder under `folder` when there is one, and otherwise as a name on the hub."""
    path = folder / Path(source).expanduser()
    if path.is_dir():
        return str(path)
    if (
        isinstance(source, str)
        and _HUB_NAME.fullmatch(source)
        and not (folder / source.split("/")[0]).exists()
    ):
        return source
    raise InputError(f"{path}: is not a folder. Give the folder that `save_pretrained` wrote, or a hub name.")


def load_model(source: Source, *, folder: Path = Path(), device: str | None = None) -> tuple[Any, Any]:
    """A language model or text classifier in evaluation mode, and its tokenizer.

    A PEFT adapter is loaded onto its base model, unmerged. The model goes to `device`, by default the
    machine's accelerator. There it keeps the precision that it was saved in; the CPU runs float32.
    """
    torch = import_extra("torch", extra="transformers")
    peft = import_extra("peft", extra="transformers")
    name = locate(source, folder)
    if device is None:
        device = str(torch.accelerator.current_accelerator()) if torch.accelerator.is_available() else "cpu"
    dtype = torch.float32 if device == "cpu" else "auto"
    kept, key = _KEPT.get(), (os.path.realpath(name), device)
    if kept and key in kept:
        return kept[key]
    with _loading(name), torch.random.fork_rng(devices=[]):
        if _file(name, "adapter_config.json"):
            model, base = _load_adapted(peft, name, folder, dtype)
        else:
            model, base = _load_whole(name, dtype), name
        tokenizer = load_tokenizer(name if _file(name, "tokenizer_config.json") else base)
        model.to(device).eval()
    if kept is not None:
        kept[key] = model, tokenizer
    return model, tokenizer


def weight_digests(source: Source, folder: Path) -> dict[str, str]:
    """The digest of each file of weights, by its path from `folder`; none for a model on the hub."""
    files = sorted(Path(locate(source, folder)).glob("*.safetensors"))
    return {os.path.relpath(file, folder): file_digest(file) for file in files}


def load_tokenizer(name: str, *, download: bool = True) -> Any:
    """The tokenizer saved in a folder or under a hub name."""
    transformers = import_extra("transformers", extra="transformers")
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, trust_remote_code=False, local_files_only=not download
        )
    # With no tokenizer files, transformers builds one that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(f"{name}: holds no tokenizer. Save it there with `tokenizer.save_pretrained`.")
    return tokenizer


def _load_adapted(peft: Any, name: str, folder: Path, dtype: Any) -> tuple[Any, str]:
    if not (weights := _file(name, "adapter_model.safetensors")):
        raise InputError(f"{name}: has no adapter_model.safetensors. Save the adapter as safetensors.")
    config = peft.PeftConfig.from_pretrained(name)
    if not (base := config.base_model_name_or_path):
        raise InputError(f"{name}: adapter_config.json names no base model. Set base_model_name_or_path.")
    base = base if Path(base).is_dir() else locate(base, folder)
    if config.task_type != "SEQ_CLS":
        return peft.PeftModel.from_pretrained(_load_whole(base, dtype), name), base
    # The adapter brings the classifier's head, and only the head's shape tells the number of classes.
    saved = import_extra("safetensors.torch", extra="transformers").load_file(weights)
    head = re.compile(r"\.(score|classifier|out_proj)\.weight$")
    classes = next((len(tensor) for key, tensor in saved.items() if head.search(key)), 2)
    loader = import_extra("transformers", extra="transformers").AutoModelForSequenceClassification
    model = loader.from_pretrained(
        base, num_labels=classes, dtype=dtype, use_safetensors=True, trust_remote_code=False
    )
    return peft.PeftModel.from_pretrained(model, name), base


def _load_whole(name: str, dtype: Any) -> Any:
    transformers = import_extra("transformers", extra="transformers")
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if any(kind.endswith("ForSequenceClassification") for kind in config.architectures or ()):
        loader = transformers.AutoModelForSequenceClassification
    elif any(kind.endswith("ForMaskedLM") for kind in config.architectures or ()):
        raise InputError(f"{name}: is a masked language model. Give a generative model or a classifier.")
    elif config.is_encoder_decoder:
        loader = transformers.AutoModelForSeq2SeqLM
    else:
        loader = transformers.AutoModelForCausalLM
    model, found = loader.from_pretrained(
        name, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(found["missing_keys"]):
        raise InputError(
            f"{name}: lacks {len(missing):,} weights of a {type(model).__name__}, such as {missing[0]}, "
            "and random ones would hide what it learnt. Save the whole model with `save_pretrained`."
        )
    return model


def _file(name: str, file: str) -> str | None:
    """Where a model's file lies on this machine; None when the model has no such file."""
    try:
        found: str | None = import_extra("transformers.utils", extra="transformers").cached_file(name, file)
        return found
    except OSError:
        return None


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Load without progress bars, and report a failure by the model's name."""
    logging = import_extra("transformers.utils.logging", extra="transformers")
    bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # transformers, safetensors and the hub share no narrower class
        cause = str(error).strip().partition("\n")[0][:300].rstrip(".")
        raise InputError(
            f"{name}: cannot be loaded ({cause}). Give a hub name, or a folder that `save_pretrained` wrote "
            "with safetensors weights and a tokenizer."
        ) from None
    finally:
        if bars:
            logging.enable_progress_bar()
