"""A transformers model and its tokenizer, from a folder or a hub name. No pickle and no code is loaded."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.files.opening import file_digest, reads_as_text
from tailgate.frameworks.protocol import derives_from
from tailgate.frameworks.torch.state import placement, under_adapter, unwrapped
from tailgate.frameworks.transformers.folders import ORIGINS, Origin, saved_file

Source = str | os.PathLike[str]

_CLASSIFIER = "ForSequenceClassification"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_PREFIX = "base_model.model."  # of the names in an adapter's file
_PROMPT = "prompt_embeddings"
_KEPT: ContextVar[dict[tuple[str, str], tuple[Any, Any]] | None] = ContextVar("models", default=None)

_import = partial(import_extra, extra="transformers")


@contextmanager
def keeping_models() -> Iterator[None]:
    """Make `load_model` load each model only once until the block ends. No caller may change one."""
    token = _KEPT.set({})
    try:
        yield
    finally:
        _KEPT.reset(token)


def locate(source: Source, folder: Path = Path()) -> str:
    """Return `source` as a folder under `folder` when there is one, and otherwise as a name on the hub."""
    path = folder / Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a long name
        return str(path)
    named = isinstance(source, str) and _HUB_NAME.fullmatch(source)
    if named and not os.path.lexists(folder / Path(source).parts[0]):
        return str(source)
    shown = f"a path of {len(str(source)):,} characters" if reads_as_text(Path(source)) else f"{path}:"
    raise InputError(f"{shown} is not a folder. Give the folder that `save_pretrained` wrote, or a hub name.")


def load_model(source: Source, *, folder: Path = Path(), device: str | None = None) -> tuple[Any, Any]:
    """Return a language model or text classifier in evaluation mode, and its tokenizer.

    A PEFT adapter is loaded onto its base model, unmerged. The model goes to `device`, by default the
    machine's accelerator. There it keeps the precision that it was saved in; the CPU runs float32.
    """
    torch, name = _import("torch"), locate(source, folder)
    if device is None:
        device = str(torch.accelerator.current_accelerator()) if torch.accelerator.is_available() else "cpu"
    kept, key = _KEPT.get(), (os.path.realpath(name), device)
    if kept and key in kept:
        return kept[key]
    dtype = torch.float32 if device == "cpu" else "auto"
    with loading(name):
        if saved_file(name, "adapter_config.json"):
            model, tokenizer = _load_adapted(name, folder, dtype)
        else:
            model, missing = _load(name, _classes(name)[0], dtype=dtype)
            _check_whole(name, model, missing)
            tokenizer = load_tokenizer(name)
        model.to(device).eval()
    ORIGINS[model] = Origin(name, tokenizer)
    if kept is not None:
        kept[key] = model, tokenizer
    return model, tokenizer


def as_module(model: Any) -> Any:
    """Return the torch module of a folder, a hub name, a trainer or a wrapper."""
    if isinstance(model, str | os.PathLike):
        return load_model(model)[0]
    model = model.model if derives_from(model, "transformers", "Trainer") else model
    return unwrapped(model) if derives_from(model, "torch", "Module") else model


def load_base(source: Source, model: Any, **where: Any) -> tuple[Any, bool]:
    """Load the base of `model`, with its device, precision, vocabulary and classes.

    Returns:
        The base, and whether all its weights were saved. If not, it has a new, random classifier's head.
    """
    name, (device, dtype), kind = locate(source), placement(model), type(under_adapter(model))
    with loading(name):
        if saved_file(name, "adapter_config.json", **where):
            return load_model(name, device=str(device))[0], True
        options = {"num_labels": model.config.num_labels} if _CLASSIFIER in kind.__name__ else {}
        kinds = _classes(name, classifier=bool(options), **where)
        base, missing = _load(name, kind if kind in kinds else kinds[0], dtype=dtype, **options, **where)
        body = [key for key in missing if key.startswith(f"{base.base_model_prefix}.") and "pool" not in key]
        _check_whole(name, base, body if options else missing)
        _resize(base, model.config.get_text_config().vocab_size)
        if options:
            _copy_padding(model.config.get_text_config(), base)
        return base.to(device).eval(), not missing


def load_body(model: Any) -> Any:
    """Load `model` again without its head, from where it came, unless that needs a download."""
    name, revision = model.config.name_or_path, getattr(model.config, "_commit_hash", None)
    with loading(name):
        kind = _import("transformers").AutoModel
        return _load(name, kind, dtype=placement(model)[1], revision=revision, local_files_only=True)[0]


def weight_digests(source: Source, folder: Path) -> dict[str, str]:
    """Return the digest of each file of weights, by its path from `folder`; none for a model on the hub."""
    files = sorted(Path(locate(source, folder)).glob("*.safetensors"))
    return {os.path.relpath(file, folder): file_digest(file) for file in files}


def load_tokenizer(name: str, **where: Any) -> Any:
    """Return the tokenizer saved in a folder or under a hub name."""
    with loading(name):
        loader = _import("transformers").AutoTokenizer
        tokenizer = loader.from_pretrained(name, trust_remote_code=False, **where)
    # With no tokenizer files, transformers builds one that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(f"{name}: holds no tokenizer. Save it there with `tokenizer.save_pretrained`.")
    return tokenizer


def _load_adapted(name: str, folder: Path, dtype: Any) -> tuple[Any, Any]:
    """Load an adapter onto the first class of its base whose layers have exactly the adapter's names."""
    peft = _import("peft")
    if not (file := saved_file(name, "adapter_model.safetensors")):
        raise InputError(f"{name}: has no adapter_model.safetensors. Save the adapter as safetensors.")
    config = peft.PeftConfig.from_pretrained(name)
    if not (base := config.base_model_name_or_path):
        raise InputError(f"{name}: adapter_config.json names no base model. Set base_model_name_or_path.")
    base, where = base if Path(base).is_dir() else locate(base, folder), {"revision": config.revision}
    _check_one_model(Path(name), Path(base))
    tokenizer = (
        load_tokenizer(name) if saved_file(name, "tokenizer_config.json") else load_tokenizer(base, **where)
    )
    stored = _import("safetensors.torch").load_file(file)
    saved = {key.replace("_orig_mod.", ""): tensor for key, tensor in stored.items()}  # torch.compile's mark
    trained_as = (config.auto_mapping or {}).get("base_model_class", "")
    classifier = config.task_type == "SEQ_CLS" or _CLASSIFIER in trained_as
    # The adapter brings the classifier's head, and only the head's shape tells the number of classes.
    heads = [len(saved[key]) for key in saved if re.search(r"\.(score|classifier|out_proj)\.weight$", key)]
    options = {"num_labels": heads[-1]} if classifier and heads else {}
    for kind in _classes(base, classifier=classifier, **where):
        model, missing = _load(base, kind, dtype=dtype, **options, **where)
        _check_whole(base, model, [key for key in missing if _PREFIX + key not in saved])
        embeddings = model.get_input_embeddings(), model.get_output_embeddings()
        names = (_PREFIX + key for key, part in model.named_modules() if part in embeddings)
        tables = [saved.get(f"{key}.weight", saved.get(f"{key}.base_layer.weight")) for key in names]
        _resize(model, next((len(table) for table in tables if table is not None), None))
        if classifier:
            _copy_padding(tokenizer, model)
        model = peft.get_peft_model(model, peft.PeftConfig.from_pretrained(name))
        wanted = peft.get_peft_model_state_dict(model, save_embedding_layers=False)
        wrong = sorted(wanted.keys() - saved.keys())
        wrong = wrong or peft.set_peft_model_state_dict(model, saved).unexpected_keys
        # PEFT loads a learnt prompt apart from the other weights, and reports it as unexpected.
        if not wrong or (config.is_prompt_learning and wrong == [_PROMPT] and _PROMPT in saved):
            return model, tokenizer
    raise InputError(
        f"{name}: {len(wrong):,} of the adapter's weights, such as {wrong[0]}, are missing or fit no layer "
        f"of {base}, so what it learnt would be hidden. Name its own base in adapter_config.json, or save "
        "the model after `merge_and_unload`."
    )


def _check_one_model(adapter: Path, base: Path) -> None:
    """Refuse an adapter's folder that holds further weights, which would be released untested."""
    whole = [] if adapter.resolve() == base.resolve() else sorted(adapter.glob("model*.safetensors"))
    # PEFT saves a model's other adapters in subfolders. A checkpoint, or a save of its own, has a README.
    others = [
        file
        for file in adapter.glob("*/adapter_model.safetensors")
        if not (file.parent / "README.md").exists()
    ]
    for file in [*whole, *others]:
        raise InputError(
            f"{adapter}: holds both an adapter and {file.relative_to(adapter)}, and only one could be "
            "tested. Save the model that you release in a folder of its own."
        )


def _classes(name: str, *, classifier: bool = False, **where: Any) -> list[Any]:
    """Return the classes that can load a model: the one that saved it, then the usual ones for its task."""
    library = _import("transformers")
    config = library.AutoConfig.from_pretrained(name, trust_remote_code=False, **where)
    saved = "".join((config.architectures or ())[:1])
    if classifier or saved.endswith(_CLASSIFIER):
        return [library.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING[type(config)]]
    if saved.endswith("ForMaskedLM"):
        raise InputError(f"{name}: is a masked language model. Give a generative model or a classifier.")
    usual = [library.MODEL_FOR_CAUSAL_LM_MAPPING, library.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING]
    tasks = [library.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING] if config.is_encoder_decoder else usual
    kinds = dict.fromkeys(task[type(config)] for task in tasks if type(config) in task)
    if not kinds:
        raise InputError(f"{name}: is a {config.model_type} model. Give a generative model or a classifier.")
    return sorted(kinds, key=lambda kind: kind.__name__ != saved)


def _load(name: str, kind: Any, **options: Any) -> tuple[Any, list[str]]:
    """Return a model, and the weights that its files did not supply."""
    model, found = kind.from_pretrained(
        name, use_safetensors=True, output_loading_info=True, ignore_mismatched_sizes=True, **options
    )
    return model, sorted({*found["missing_keys"], *(entry[0] for entry in found["mismatched_keys"])})


def _check_whole(name: str, model: Any, missing: list[str]) -> None:
    if missing:
        raise InputError(
            f"{name}: lacks {len(missing):,} weights of a {type(model).__name__}, such as {missing[0]}, "
            "and random ones would hide what it learnt. Save the whole model with `save_pretrained`."
        )


def _resize(model: Any, vocabulary: int | None) -> None:
    if vocabulary not in (None, model.config.get_text_config().vocab_size):
        model.resize_token_embeddings(vocabulary)


def _copy_padding(source: Any, classifier: Any) -> None:
    """A decoder's base seldom names a padding token, which its classifier needs in order to take batches."""
    config = classifier.config.get_text_config()
    if getattr(config, "pad_token_id", None) is None and source.pad_token_id in range(config.vocab_size):
        config.pad_token_id = source.pad_token_id


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Load quietly and repeatably, and report a failure by the model's name."""
    torch, logging = _import("torch"), _import("transformers.utils.logging")
    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)  # for a new head, and the rows of added tokens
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
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
