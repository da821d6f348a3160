import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Subset, TensorDataset, WeightedRandomSampler

from tailgate.errors import InputError
from tailgate.frameworks.protocol import CannotRetrain, Pool
from tailgate.frameworks.registry import sets_for
from tailgate.membership.losses import signals_from_losses

GENERATOR = torch.Generator().manual_seed(0)
X, Y = torch.randn(120, 6, generator=GENERATOR), torch.randint(3, (120,), generator=GENERATOR)
POOL = Pool([np.arange(4, 64), np.arange(20)], np.arange(79, -1, -2))
POOLED = np.r_[4:64, 80:100]  # the pool's rows of X
HALVES = [np.arange(0, 80, 2), np.arange(1, 80, 2)]
RECIPE = {"optimizer": "adam", "lr": 0.01, "epochs": 3, "batch_size": 10}


def network(*middle, outputs=3):
    return nn.Sequential(nn.Linear(6, 16), *middle, nn.Tanh(), nn.Linear(16, outputs))


def retraining(model, train, form=lambda x, y: (x, y), labels=Y, **options):
    sets = sets_for(model, [form(X[:80], labels[:80]), form(X[80:], labels[80:])], **options)
    sets.scores(model)
    return sets.retraining(POOL, train)


def signals(model):
    rows = POOLED[POOL.scored]
    return signals_from_losses(F.cross_entropy(model.eval()(X[rows]), Y[rows], reduction="none"))


def from_records(records):
    return next(iter(DataLoader(records, 1000)))


FORMS = {
    "tensors": (lambda x, y: (x, y), tuple, lambda own: own),
    "arrays": (lambda x, y: [x.numpy(), y.numpy()], tuple, lambda own: own),
    "pandas": (
        lambda x, y: (pd.DataFrame(x.numpy()), pd.Series(y)),
        tuple,
        lambda own: (own[0].values, own[1].values),
    ),
    "columns": (lambda x, y: {"x": x, "y": y}, dict, lambda own: own.values()),
    "tensor data set": (TensorDataset, TensorDataset, lambda own: own.tensors),
    "subset": (
        lambda x, y: Subset(TensorDataset(x.flip(0), y.flip(0)), range(len(y))[::-1]),
        Subset,
        from_records,
    ),
    "list": (lambda x, y: list(zip(x, y, strict=True)), list, from_records),
    "loader": (
        lambda x, y: DataLoader(TensorDataset(x, y), 7),
        DataLoader,
        lambda own: from_records(own.dataset),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_function_gets_its_half_in_the_form_of_the_members(form):
    (make, kind, columns), given, reference = FORMS[form], [], network()
    found = retraining(network(), lambda *arguments: given.extend(arguments) or reference, make)(HALVES[1], 5)
    x, y = columns(given[0])
    assert (type(given[0]), given[1]) == (kind, 5)
    assert np.array_equal(x, X[POOLED[HALVES[1]]]) and np.array_equal(y, Y[POOLED[HALVES[1]]])
    assert found == pytest.approx(signals(reference), abs=1e-5)


def test_a_function_gets_a_loader_like_the_members_and_a_seeded_generator():
    def form(x, y):
        return DataLoader(TensorDataset(x, y), 7, shuffle=True, drop_last=True)

    loaders = []
    train = retraining(network(), lambda loader, seed: loaders.append(loader) or network(), form)
    state = torch.get_rng_state()
    first, again, other = (train(HALVES[0], seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())
    assert [len(y) for _, y in loaders[0]] == [7] * 5
    assert not torch.equal(*(next(iter(loaders[0]))[0] for _ in range(2)))


def test_functions_that_cannot_give_references_are_refused():
    model = network()
    with pytest.raises(InputError, match="returned the audited model"):
        retraining(model, lambda records, seed: nn.Sequential(model))(HALVES[0], 0)
    with pytest.raises(InputError, match="gave a NoneType"):
        retraining(model, lambda records, seed: None)(HALVES[0], 0)

    def weighted(x, y):
        return DataLoader(TensorDataset(x, y), sampler=WeightedRandomSampler(1.0 + y, 50), batch_size=8)

    with pytest.raises(CannotRetrain, match="sampler cannot be repeated"):
        retraining(model, lambda records, seed: network(), weighted)(HALVES[0], 0)
    with pytest.raises(CannotRetrain, match="stream"):
        retraining(model, RECIPE, lambda x, y: list(DataLoader(TensorDataset(x, y), 8)))


class Branching(nn.Module):
    """`vmap` cannot run a branch on the data."""

    def __init__(self):
        super().__init__()
        self.inner = network()

    def forward(self, x):
        return self.inner(x if x.sum() < 1e9 else -x)


@pytest.mark.parametrize(
    ("build", "settings", "optimizer"),
    [
        (network, {}, lambda weights: torch.optim.Adam(weights, 0.01)),
        (Branching, {}, lambda weights: torch.optim.Adam(weights, 0.01)),
        (
            lambda: network(nn.BatchNorm1d(16)),
            {"optimizer": torch.optim.SGD, "momentum": 0.9, "weight_decay": 0.1, "schedule": "cosine"},
            lambda weights: torch.optim.SGD(weights, 0.01, 0.9, weight_decay=0.1),
        ),
    ],
)
def test_models_trained_at_once_equal_those_of_a_plain_loop(build, settings, optimizer):
    found = retraining(build(), RECIPE | settings | {"build": build}).many(HALVES, [3, 4])
    for half, seed, own in zip(HALVES, [3, 4], found, strict=True):
        torch.manual_seed(seed)
        model, random = build(), np.random.default_rng(seed)
        stepper = optimizer(model.parameters())
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(stepper, 12 if settings else 10**9)
        for rows in np.concatenate([POOLED[random.permutation(half)] for _ in range(3)]).reshape(-1, 10):
            stepper.zero_grad()
            F.cross_entropy(model(X[rows]), Y[rows]).backward()
            stepper.step()
            schedule.step()
        assert own == pytest.approx(signals(model), abs=1e-3)


def test_references_start_anew_keep_frozen_layers_and_leave_the_model_alone():
    model = network(nn.BatchNorm1d(16), nn.Dropout(0.5))
    model[0].requires_grad_(False)
    other, before = copy.deepcopy(model), copy.deepcopy(model.state_dict())
    other[-1].weight.data += 5
    other[1].running_mean += 5
    first, second = (list(retraining(own, RECIPE).many(HALVES, [0, 1])) for own in (model, other))
    assert np.array_equal(first, second)
    assert all(torch.equal(before[name], tensor) for name, tensor in model.state_dict().items())
    other[0].weight.data += 1
    assert not np.allclose(first, list(retraining(other, RECIPE).many(HALVES, [0, 1])))


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (network(), Y),
        (nn.Sequential(network(), nn.Softmax(1)), F.one_hot(Y).float()),
        (network(outputs=1), (Y > 0).float()),
        (nn.Sequential(network(outputs=1), nn.Sigmoid()), (Y > 0).float()),
        (network(outputs=1), X.flip(0)[:, 0]),
    ],
)
def test_the_usual_loss_fits_the_members(model, labels):
    train = retraining(model, RECIPE | {"epochs": 60, "lr": 0.03, "batch_size": 40}, labels=labels)
    outside, inside = train.many(HALVES, [0, 1])  # the scored records are the odd ones
    assert np.median(inside) > np.median(outside) + 1.5


def test_a_weight_that_nothing_resets_needs_build():
    model = network()
    model.scale = nn.Parameter(torch.ones(1))
    with pytest.raises(CannotRetrain, match=r"`scale`\. Add `build`"):
        retraining(model, RECIPE)(HALVES[0], 0)
    with pytest.raises(CannotRetrain, match="gives the trained weights"):
        retraining(model, RECIPE | {"build": lambda: model})(HALVES[0], 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"optimizer": "lbfgs"}, "unknown optimizer"),
        ({"momentum": 0.9}, "momentum"),
        ({"lr": 0}, "lr"),
        ({"build": 3}, "must be a function"),
        ({"loss": "squared"}, "not of the kind squared"),
    ],
)
def test_bad_recipes(settings, message):
    with pytest.raises(InputError, match=message):
        retraining(network(), RECIPE | settings)


def test_classes_and_the_digest_follow_the_contents():
    model = network()
    sets = sets_for(model, [(X[:80], F.one_hot(Y[:80]).float()), (X[80:], F.one_hot(Y[80:]).float())])
    sets.scores(model)
    assert [own.tolist() for own in sets.classes()] == [Y[:80].tolist(), Y[80:].tolist()]
    digests = [
        sets_for(own, [(X, Y)]).describe().digest
        for own in (nn.DataParallel(copy.deepcopy(model)), network())
    ]
    assert digests[0] == sets.describe().digest != digests[1]


@pytest.mark.parametrize("loss", [None, "squared", lambda output, labels: (output - labels).abs()])
def test_each_of_several_labels_is_a_class_but_an_autoencoder_has_none(loss):
    tags = (X > 1).float()
    labelled, labelless = (sets_for(network(outputs=6), [data], loss=loss) for data in ((X, tags), tags))
    labelled.scores(labelled.model)
    assert np.array_equal(labelled.classes(), [tags])
    if loss:
        labelless.scores(labelless.model)
        assert labelless.classes() is None
