"""A `membership:` block that names a model and its data in place of losses."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, Struct

from tailgate.errors import InputError, unknown
from tailgate.files.dotted import field_at
from tailgate.files.opening import file_digest
from tailgate.files.records import read_records
from tailgate.runtime.importing import describe_exception, import_object

if TYPE_CHECKING:
    from tailgate.auditing.from_model import Given

MOST_BYTES, MOST_RECORDS = 1 << 29, 1_000_000  # of one file of texts, unpacked

_RETURNED = ("model", "members", "non_members", "tokenizer", "loss", "base", "groups", "slices", "train")
_TEXT_COLUMNS = ("text", "prompt", "completion", "sentence", "text_pair", "label")


class ModelConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The model whose membership risk is wanted.

    Attributes:
        path: A transformers folder or hub name. The block's `members` and `non_members` are files of texts.
        callable: `module:function`, which returns `(model, members, non_members)`, or a dict of those and any
            of `tokenizer`, `loss`, `base`, `groups`, `slices` and `train`, as `tailgate.audit` takes them.
        base: The folder or hub name of the model before fine-tuning. A PEFT adapter needs none.
        field, label, groups, slices: Where a record holds its text, label, person and slice.
        train: Training settings, or the `module:function` of a `fit(records, seed)`.
        max_length, batch_size, references, budget, max_seconds: As for `tailgate.audit`.
        device: Where to load `path`; by default, the machine's accelerator.
    """

    path: str | None = None
    callable: str | None = None
    base: str | None = None
    field: str | None = None
    label: str | None = None
    groups: str | None = None
    slices: str | None = None
    train: dict[str, Any] | str | None = None
    max_length: Annotated[int, Meta(ge=2)] | None = None
    batch_size: Annotated[int, Meta(ge=1)] | None = None
    references: Annotated[int, Meta(ge=0)] = 0
    budget: Annotated[int, Meta(ge=0, multiple_of=2)] | None = None
    max_seconds: Annotated[float, Meta(gt=0)] | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        if (self.path is None) == (self.callable is None):
            raise InputError("give exactly one of `path`, for a transformers model, and `callable`.")

    @classmethod
    def of(cls, model: "str | ModelConfig", folder: Path) -> "ModelConfig":
        """Return the settings that a bare folder, hub name or `module:function` stands for."""
        if isinstance(model, ModelConfig):
            return model
        names_code = ":" in model[2:] and not (folder / model).exists()  # C:\ is no module
        return cls(callable=model) if names_code else cls(path=model)

    def given(
        self, members: str | None, non_members: str | None, folder: Path
    ) -> tuple["Given", dict[str, str]]:
        """Return the model and its records, and the digest of each file read. Paths are from `folder`."""
        from tailgate.auditing.from_model import Given
        from tailgate.frameworks.protocol import Reading
        from tailgate.frameworks.transformers.loading import load_model, locate, weight_digests

        parts: dict[str, Any] = _returned(self.callable, folder) if self.callable else {}
        inputs = {}
        for name, file in (("members", members), ("non_members", non_members)):
            if file and parts.get(name) is not None:
                raise InputError(f"membership.{name}: is given both here and by the callable. Keep one.")
            if file:
                parts[name], inputs[file] = _read_texts(folder / file, self), file_digest(folder / file)
        if self.path:
            parts["model"], parts["tokenizer"] = load_model(self.path, folder=folder, device=self.device)
            inputs |= weight_digests(self.path, folder)
        train = import_object(self.train, folder) if isinstance(self.train, str) else self.train
        own = {
            "base": self.base and locate(self.base, folder),
            "groups": self.groups,
            "slices": self.slices,
            "train": train,
        }
        parts |= {key: value for key, value in own.items() if value is not None}
        reading = Reading(
            parts.pop("loss", None), parts.pop("tokenizer", None), self.max_length, self.batch_size
        )
        return Given(**{"members": None, "non_members": None} | parts, reading=reading), inputs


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
    if hasattr(returned, "train_dataset"):  # a Trainer brings its own records
        return {"model": returned}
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

    named = {
        "text": config.field,
        "label": config.label,
        **{name: name for name in (config.groups, config.slices) if name},
    }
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
