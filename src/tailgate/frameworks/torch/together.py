"""Reference models from a plain recipe, trained many at once with `torch.func`."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import torch
from torch.nn import functional

from tailgate.errors import InputError, unknown
from tailgate.frameworks.protocol import CannotRetrain, Pool
from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.calls import Call, parts_of
from tailgate.frameworks.torch.predictions import main_tensor
from tailgate.frameworks.torch.retraining import PoolRetraining
from tailgate.frameworks.torch.state import placement, random_state_kept, unwrapped
from tailgate.frameworks.torch.weights.digests import weights_digest
from tailgate.membership.losses import Ints

# These treat each weight alone, so one of them steps a stack of models as it would step each.
_OPTIMIZERS = {
    name.lower(): getattr(torch.optim, name)
    for name in ("SGD", "Adam", "AdamW", "RMSprop", "Adagrad", "Adamax", "NAdam", "RAdam", "Adadelta")
}
_ALIASES = {"optimiser": "optimizer", "learning_rate": "lr"}
_CPU_WEIGHTS, _ACCELERATOR_WEIGHTS = 1 << 21, 1 << 26  # trained at once, at most
_MOST_POOL_BYTES = 4 << 30
_USE_A_FUNCTION = "Give `train` a function `fit(records, seed)` instead."

Loss = Callable[[Any, Any], Any]


class Recipe(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of `train={...}` for a torch module. docs/training-loop.md describes them."""

    optimizer: Any
    lr: Annotated[float, msgspec.Meta(gt=0)]
    epochs: Annotated[int, msgspec.Meta(ge=1)]
    batch_size: Annotated[int, msgspec.Meta(ge=1)]
    loss: Any = None
    weight_decay: float | None = None
    momentum: float | None = None
    nesterov: bool | None = None
    betas: tuple[float, float] | None = None
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    build: Any = None

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> "Recipe":
        """Check the user's settings."""
        named = {_ALIASES.get(key, key): value for key, value in settings.items()}
        for key in named.keys() - cls.__struct_fields__:
            raise unknown("key of `train`", str(key), cls.__struct_fields__)
        try:
            recipe = msgspec.convert(named, cls, strict=False)
            recipe.optimizer_of([torch.zeros(1)])
        except (msgspec.ValidationError, TypeError, ValueError) as error:
            raise InputError(f"train: {error}") from None
        if recipe.build is not None and not callable(recipe.build):
            raise InputError("train: `build` must be a function that returns a new model.")
        return recipe

    def optimizer_of(self, weights: Sequence[Any]) -> Any:
        name = str(getattr(self.optimizer, "__name__", self.optimizer)).lower()
        if name not in _OPTIMIZERS:
            raise unknown("optimizer", name, _OPTIMIZERS)
        keys = ("lr", "weight_decay", "momentum", "nesterov", "betas")
        options = {key: value for key in keys if (value := getattr(self, key)) is not None}
        fused = name in ("sgd", "adam", "adamw") and weights[0].device.type in ("cpu", "cuda")
        return _OPTIMIZERS[name](weights, **options, **({"fused": True} if fused else {}))

    def rate_at(self, progress: float) -> float:
        shares = {"constant": 1, "linear": 1 - progress, "cosine": (1 + math.cos(math.pi * progress)) / 2}
        return self.lr * shares[self.schedule]


class Together(PoolRetraining):
    """Trains new copies of the audited module, where it lies. `loss` is used if the recipe names none."""

    def __init__(self, sets: BatchedSets[Call], pool: Pool, settings: Mapping[str, Any], loss: Loss) -> None:
        self._recipe, self._model = Recipe.of(settings), unwrapped(sets.model)
        super().__init__(sets, pool)
        if hasattr(self._model, "autograd_grad_sample_hooks"):
            raise CannotRetrain(f"A plain recipe cannot repeat DP-SGD. {_USE_A_FUNCTION}")
        self._loss = self._recipe.loss if callable(self._recipe.loss) else loss
        self._records: Call | None = None
        device = placement(self._model)[0]
        weights = sum(weight.numel() for weight in self._model.parameters() if weight.requires_grad)
        if not weights and not self._recipe.build:
            raise CannotRetrain("Every weight is frozen. Add `build`, which returns a new model.")
        convolves = any("Conv" in type(part).__name__ for part in self._model.modules())
        # On a CPU, stacked convolutions are slower than separate ones.
        most = _ACCELERATOR_WEIGHTS if device.type != "cpu" else 0 if convolves else _CPU_WEIGHTS
        self._at_once = max(1, most // weights) if weights else 1

    def _models(self, halves: Sequence[Ints], seeds: Sequence[int]) -> Iterator[Any]:
        done = 0
        while done < len(halves):
            some = slice(done, done + self._at_once)
            with random_state_kept(self._model), torch.enable_grad():
                self._records = self._records or self._pool_as_one_batch()
                models = [self._new_model(seed) for seed in seeds[some]]
                try:
                    self._train(models, halves[some], seeds[some], self._records)
                except Exception as error:
                    if len(models) == 1:
                        problem = f"Training by the recipe raised {type(error).__name__}. Check its `loss`."
                        raise CannotRetrain(f"{problem} {_USE_A_FUNCTION}") from error
                    self._at_once = 1  # `vmap` cannot run every module, nor memory hold every stack
                    continue
            yield from models
            done += len(models)

    def _pool_as_one_batch(self) -> Call:
        calls: list[Call] = []
        size = 0
        for call in self._sets.subset(self._pool.rows).chunks():
            calls.append(call)
            size += sum(part.nbytes for part in call.inputs())
            if size > _MOST_POOL_BYTES:
                raise CannotRetrain(f"A plain recipe holds at most 4 GB of records. {_USE_A_FUNCTION}")
        columns = zip(*(parts_of(call[:3]) for call in calls), strict=True)
        try:
            whole = iter([torch.cat(parts) if torch.is_tensor(parts[0]) else parts[0] for parts in columns])
        except RuntimeError:
            raise CannotRetrain(f"The batches differ in shape, as with padding. {_USE_A_FUNCTION}") from None
        return calls[0].mapped(lambda _: next(whole), every=True).to(*placement(self._model))

    def _new_model(self, seed: int) -> Any:
        """Build the module anew, or copy it and draw each weight that is not frozen anew."""
        torch.manual_seed(seed)
        if self._recipe.build:
            model = copy.deepcopy(unwrapped(self._recipe.build())).to(*placement(self._model))
            if weights_digest(model) == weights_digest(self._model):
                raise CannotRetrain("`build` gives the trained weights. Have it return the first ones.")
            return model.train()
        frozen = {id(weight): weight for weight in self._model.parameters() if not weight.requires_grad}
        model = copy.deepcopy(self._model, dict(frozen))
        trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        for weight in trained.values():
            weight.detach().fill_(math.nan)
        for part in reversed(list(model.modules())):  # a parent may set its children's weights again
            reset = getattr(part, "reset_parameters", None) or getattr(part, "_reset_parameters", None)
            if reset and not any(id(weight) in frozen for weight in part.parameters()):
                reset()
        if unset := [name for name, weight in trained.items() if weight.isnan().any()]:
            raise CannotRetrain(f"Nothing resets `{unset[0]}`. Add `build`, which returns a new model.")
        return model.train()

    def _train(self, models: list[Any], halves: Sequence[Ints], seeds: Sequence[int], records: Call) -> None:
        recipe, template = self._recipe, models[0]
        weights = {name: weight for name, weight in template.named_parameters() if weight.requires_grad}
        state: dict[str, Any] = {}
        if len(models) > 1:
            tensors = [dict(model.named_parameters()) | dict(model.named_buffers()) for model in models]
            names = [*weights, *dict(template.named_buffers())]
            state = {name: torch.stack([own[name].detach() for own in tensors]) for name in names}
            weights = {name: state[name].requires_grad_() for name in weights}

        def loss_of(state: dict[str, Any], rows: Any) -> Any:
            batch = records.mapped(lambda part: part[rows])
            output = torch.func.functional_call(template, state, *batch.arguments())
            return self._loss(output, batch.labels).mean()

        losses = torch.vmap(loss_of, randomness="different")
        optimizer, longest = recipe.optimizer_of(list(weights.values())), max(map(len, halves))
        steps, randoms = math.ceil(longest / recipe.batch_size), list(map(np.random.default_rng, seeds))
        for epoch in range(recipe.epochs):
            # A shorter half repeats a few records, and batches are evened out so that none has one record.
            shuffled = (random.permutation(half) for random, half in zip(randoms, halves, strict=True))
            order = torch.as_tensor(np.stack([np.resize(own, longest) for own in shuffled]))
            for step, rows in enumerate(order.to(records.labels.device).tensor_split(steps, 1)):
                optimizer.param_groups[0]["lr"] = recipe.rate_at((epoch + step / steps) / recipe.epochs)
                optimizer.zero_grad()
                (losses(state, rows).sum() if state else loss_of({}, rows[0])).backward()
                optimizer.step()
        for name, stack in state.items():
            for own, trained in zip(tensors, stack.detach(), strict=True):
                own[name].detach().copy_(trained)


def usual_loss(kind: str, *, probabilities: bool) -> Loss:
    """Return the plain training loss for one row of outputs for each record."""

    def loss(output: Any, labels: Any) -> Any:
        output, labels = main_tensor(output).reshape(len(labels), -1), labels.reshape(len(labels), -1)
        if kind == "squared":
            return (output - labels).square()
        if kind == "binary":
            logits = output.logit(1e-7) if probabilities else output
            return functional.softplus(torch.where(labels > 0.5, -logits, logits))
        logs = output.clamp_min(1e-30).log() if probabilities else output.log_softmax(1)
        return -(logs * labels).sum(1) if labels.shape == logs.shape else -logs.gather(1, labels.long())

    return loss
