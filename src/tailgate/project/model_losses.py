"""A `membership:` block that names a model and its data in place of losses."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from tailgate.errors import InputError, unknown
from tailgate.files.dotted import field_at
from tailgate.files.opening import file_digest
from tailgate.files.records import read_records
from tailgate.gate.risk import Family, Method, Risk
from tailgate.runtime.importing import describe_exception, import_object

MOST_BYTES, MOST_RECORDS = 1 << 29, 1_000_000  # of one file of texts, unpacked

_RETURNED = ("model", "members", "non_members", "tokenizer", "loss", "base", "groups", "slices")
_TEXT_COLUMNS = ("text", "prompt", "completion", "sentence", "text_pair", "label")


class ModelConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The model whose membership risk is wanted.

    Attributes:
        path: A transformers folder or hub name. The block's `members` and `non_members` are files of texts.
        callable: `module:function`, which returns `(model, members, non_members)`, or a dict of those and any
            of `tokenizer`, `loss`, `base`, `groups` and `slices`, as `tailgate.audit` takes them.
        base: The folder or hub name of the model before fine-tuning. A PEFT adapter needs none.
        field, label, groups: Where a record of the files holds its text, a classifier's label, and its group.
        max_length, batch_size, references: As for `tailgate.audit`.
        device: Where to load `path`; by default, the machine's accelerator.
    """

    path: str | None = None
    callable: str | None = None
    base: str | None = None
    field: str | None = None
    label: str | None = None
    groups: str | None = None
    max_length: Annotated[int, Meta(ge=2)] | None = None
    batch_size: Annotated[int, Meta(ge=1)] | None = None
    references: Annotated[int, Meta(ge=0)] = 0
    device: str | None = None

    def __post_init__(self) -> None:
        if (self.path is None) == (self.callable is None):
            raise InputError("give exactly one of `path`, for a transformers model, and `callable`.")


def audit_model(
    model: str | ModelConfig,
    *,
    members: str | None,
    non_members: str | None,
    folder: Path,
    fpr: float | None = None,
    family: Family | None = None,
    method: Method = "tailgate",
    calibration: Any = None,
    confidence: float = 0.95,
) -> tuple[Risk, dict[str, str]]:
    """The model's risk, and the digest of each file that was read. Paths are relative to `folder`."""
    from tailgate.auditing.audit import audit
    from tailgate.frameworks.transformers.loading import load_model, locate, weight_digests

    config = _config(model, folder)
    given: dict[str, Any] = _returned(config.callable, folder) if config.callable else {}
    inputs = {}
    for name, file in (("members", members), ("non_members", non_members)):
        if (file is None) == (given.get(name) is None):
            where = "both here and by the callable. Keep one" if file else "nowhere. Name a file of texts"
            raise InputError(f"membership.{name}: is given {where}.")
        if file:
            given[name], inputs[file] = _read_texts(folder / file, config), file_digest(folder / file)
    if config.path:
        given["model"], given["tokenizer"] = load_model(config.path, folder=folder, device=config.device)
        inputs |= weight_digests(config.path, folder)
    if config.base:
        given["base"] = locate(config.base, folder)
    if config.groups:
        given["groups"] = config.groups
    risk = audit(
        **given,
        max_length=config.max_length,
        batch_size=config.batch_size,
        references=config.references,
        fpr=fpr,
        family=family,
        method=method,
        calibration=calibration,
        confidence=confidence,
    )
    return risk, inputs


def _config(model: str | ModelConfig, folder: Path) -> ModelConfig:
    if isinstance(model, ModelConfig):
        return model
    names_code = ":" in model[2:] and not (folder / model).exists()  # C:\ is no module
    return ModelConfig(callable=model) if names_code else ModelConfig(path=model)


def _returned(reference: str, folder: Path) -> dict[str, Any]:
    function = import_object(reference, folder)
    try:
        returned = function()
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{reference}: raised {describe_exception(error)}. Call it in Python to see more."
        ) from None
    if isinstance(returned, tuple) and len(returned) == 3:
        return dict(zip(_RETURNED, returned, strict=False))
    if not isinstance(returned, Mapping) or "model" not in returned:
        raise InputError(
            f"{reference}: must return `(model, members, non_members)`, or a dict with those keys."
        )
    for key in returned:
        if key not in _RETURNED:
            raise InputError(f"{reference}: {unknown('key', str(key), _RETURNED)}")
    return dict(returned)


def _read_texts(path: Path, config: ModelConfig) -> list[dict[str, Any]]:
    """The records of a file, with the fields that the config names moved to where `audit` looks for them."""
    from tailgate.frameworks.transformers.encoding import PLACE

    named = {"text": config.field, "label": config.label, config.groups or "": config.groups}
    moved = {key: source for key, source in named.items() if source}
    columns = list(dict.fromkeys([config.field or "text", *moved.values(), *_TEXT_COLUMNS]))
    records: list[dict[str, Any]] = []
    for line, record in read_records(path, columns=columns, limit=MOST_BYTES):
        if len(records) == MOST_RECORDS:
            raise InputError(
                f"{path}: holds more than {MOST_RECORDS:,} records. Give a random sample of them."
            )
        values = {}
        for key, source in moved.items():
            try:
                values[key] = field_at(record, source)
            except LookupError:
                raise InputError(
                    f"{path}, line {line}: has no field {source!r}. Add it, or name another."
                ) from None
        if config.field:  # it alone is the text, whatever else the record holds
            record = {key: record[key] for key in ("label", "labels") if key in record}
            if isinstance(values["text"], list):
                values["messages"] = values.pop("text")
        records.append({**record, **values, PLACE: f"{path}, line {line}"})
    if not records:
        raise InputError(f"{path}: holds no records. Give a text on each line.")
    return records
