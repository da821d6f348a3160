import copy
import random

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    Dataset,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    Subset,
    SubsetRandomSampler,
    TensorDataset,
    WeightedRandomSampler,
)

import tailgate
from tailgate.errors import InputError
from tailgate.frameworks.registry import sets_for

GENERATOR = torch.Generator().manual_seed(0)
X, Y = torch.randn(300, 6, generator=GENERATOR), torch.randint(3, (300,), generator=GENERATOR)


def network(outputs=3, *layers):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(6, 16), nn.BatchNorm1d(16), nn.Dropout(0.5), nn.Linear(16, outputs), *layers
    )


def outputs(model, x=X):
    return copy.deepcopy(model).eval()(x).detach().double()


def scores(model, data, **options):
    return sets_for(model, (data, data), **options).scores(model)


def losses(model, data, **options):
    return scores(model, data, **options).losses[0]


def right(model):
    return pytest.approx(F.cross_entropy(outputs(model), Y, reduction="none").numpy(), rel=1e-4)


class Records(Dataset):
    def __init__(self, form, size=300):
        self.form, self.size = form, size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return self.form(index)


class Stream(IterableDataset):
    def __init__(self, order=lambda: range(300), noise=0):
        self.order, self.noise = order, noise

    def __iter__(self):
        return ((X[index] + self.noise * torch.randn(6), Y[index]) for index in self.order())


class Doubling(DataLoader):
    def __iter__(self):
        return ((2 * x, y) for x, y in super().__iter__())


TENSORS = TensorDataset(X, Y)
FORMS = {
    "tensors": (X, Y),
    "list pair": [X, Y],
    "float64 arrays": (X.double().numpy(), Y.numpy()),
    "lists": (X.tolist(), Y.tolist()),
    "pandas": (
        pd.DataFrame(X.numpy(), index=range(300, 0, -1)),
        pd.Series(Y.numpy(), index=range(300, 0, -1)),
    ),
    "one-hot labels": (X, F.one_hot(Y).float()),
    "label column": (X, Y[:, None]),
    "columns by name": {"features": X, "label": Y},
    "data set": TENSORS,
    "subset": Subset(TENSORS, range(300)),
    "subset of a subset": Subset(
        Subset(TensorDataset(X.flip(0), Y.flip(0)), torch.arange(300).flip(0)), range(300)
    ),
    "loader of a subset": DataLoader(Subset(TensorDataset(X.flip(0), Y.flip(0)), range(299, -1, -1)), 64),
    "records of lists": [[x, y] for x, y in zip(X.tolist(), Y.tolist(), strict=True)],
    "dicts of lists": Records(lambda i: {"features": X[i].tolist(), "label": int(Y[i])}),
    "list of records": list(zip(X, Y, strict=True)),
    "list of batches": list(DataLoader(TENSORS, 64)),
    "with an index": Records(lambda i: (X[i], int(Y[i]), i)),
    "dicts": Records(lambda i: {"id": str(i), "index": i, "image": X[i], "target": Y[i]}),
    "shuffling loader": DataLoader(TENSORS, 64, shuffle=True, drop_last=True),
    "loader of a list": DataLoader(list(zip(X, Y, strict=True)), 7, shuffle=True, drop_last=True),
    "a batch of one at the end": DataLoader(TENSORS, 299),
    "oversampling": DataLoader(TENSORS, 32, sampler=WeightedRandomSampler([1.0] * 300, 50)),
    "a process's share": DataLoader(TENSORS, 32, sampler=DistributedSampler(TENSORS, 2, 1)),
    "own batches": DataLoader(TENSORS, batch_sampler=[list(range(100, 300)), list(range(100))]),
    "own collating": DataLoader(range(300), 32, collate_fn=lambda rows: (X[rows], Y[rows])),
    "workers": DataLoader(Subset(TENSORS, range(300)), 100, num_workers=1, shuffle=True),
    "sparse": (scipy.sparse.csr_array(X.numpy()), Y),
    "a loader that prepares its batches": Doubling(TensorDataset(X / 2, Y), 64),
    "stream": Stream(),
    "stream loader": DataLoader(Stream(), 64, drop_last=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_gives_every_loss_once_and_in_order(form):
    assert losses(network(), FORMS[form]) == right(network())


def test_loaders_that_share_one_data_set_keep_their_own_records():
    members, non_members = (
        DataLoader(TENSORS, 32, sampler=SubsetRandomSampler(rows)) for rows in (range(200), range(200, 300))
    )
    found = sets_for(network(), (members, non_members)).scores(network()).losses
    assert [len(side) for side in found] == [200, 100]
    assert np.concatenate(found) == right(network())


@pytest.mark.parametrize(
    ("forward", "data"),
    [
        (lambda self, x, features=False: x if features else self.inner(x), (X, Y, torch.arange(300))),
        (lambda self, x, y: self.inner(x + y), (X / 2, X / 2, Y)),
        (lambda self, x, labels: (F.cross_entropy(self.inner(x), labels), self.inner(x)), (X, Y)),
        (lambda self, x, target: (target.sum(), self.inner(x)), {"x": X, "label": Y}),
        (lambda self, x, labels=None: (0, self.inner(x)), (X, Y)),
        (lambda self, x, labels=None: (None, self.inner(x)), (X, Y)),
    ],
)
def test_forward_gets_what_it_needs_and_no_more(forward, data):
    model = type("Wrapper", (nn.Module,), {"forward": forward})()
    model.inner = network()
    assert losses(model, data) == right(network())


class Two(nn.Module):
    def __init__(self, wrap=lambda logits: logits):
        super().__init__()
        self.inner, self.wrap = network(), wrap

    def forward(self, left, right, labels=None):
        return self.wrap(self.inner(torch.cat([left, right], dim=1)))


@pytest.mark.parametrize(
    "data",
    [
        (X[:, :2], X[:, 2:], Y),
        ((X[:, :2], X[:, 2:]), Y),
        ({"right": X[:, 2:], "left": X[:, :2]}, Y),
        Records(lambda i: {"right": X[i, 2:], "left": X[i, :2], "labels": Y[i], "weight": 1.0}),
    ],
)
@pytest.mark.parametrize("wrap", [lambda z: z, lambda z: {"logits": z, "h": 1}, lambda z: (z.sum(), z)])
def test_several_inputs_and_wrapped_outputs(data, wrap):
    assert losses(Two(wrap), data) == right(network())


@pytest.mark.parametrize("last", [nn.LogSoftmax(1), nn.Softmax(1)])
def test_log_probabilities_and_probabilities_give_the_losses_of_their_logits(last):
    assert losses(network(3, last), (X, Y), batch_size=2) == right(network())


@pytest.mark.parametrize(
    ("given", "labels", "expected"),
    [
        ([[2.0], [-1.0]], [1.0, 0.0], [0.1269, 0.3133]),
        ([2.0, -1.0], [1.0, 0.0], [0.1269, 0.3133]),
        ([2.0, -1.0], [[True], [False]], [0.1269, 0.3133]),
        ([2.0, -1.0], [1, -1], [0.1269, 0.3133]),
        ([[0.7], [0.2]], [1, 0], [0.3567, 0.2231]),
        ([[0.7, 0.3], [0.2, 0.8]], [0, 1], [0.3567, 0.2231]),
        ([[0.7, 0.3], [0.2, 0.8]], [[1, 0], [0, 1]], [0.3567, 0.2231]),
        ([20.0, 30.0, -25.0, -40.0], [1, 1, 1, 1], [2.061e-9, 9.358e-14, 25, 40]),
        ([[0.0, 20.0], [0.0, 30.0], [25.0, 0.0], [40.0, 0.0]], [1, 1, 1, 1], [2.061e-9, 9.358e-14, 25, 40]),
        ([[1.0, 0.0], [1.0, 0.0]], [0, 1], [0, np.inf]),
    ],
)
def test_known_losses(given, labels, expected):
    found = losses(nn.Identity(), (torch.tensor(given), torch.tensor(labels)))
    assert found == pytest.approx(expected, rel=1e-3, abs=0)


def test_one_batch_does_not_decide_how_outputs_are_read():
    logits, labels = torch.tensor([0.2, 0.9, 3.0, -2.0]), torch.tensor([0.0, 1.0, 1.0, 0.0])
    expected = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    assert losses(nn.Identity(), (logits, labels), batch_size=2) == pytest.approx(expected.numpy())


def test_multi_label_and_regression():
    tags = (X[:, :3] > 0).float()
    found = scores(network(), (X, tags))
    expected = F.binary_cross_entropy_with_logits(outputs(network()), tags.double(), reduction="none").mean(1)
    assert (found.kind, found.losses[0]) == ("cross_entropy", pytest.approx(expected.numpy(), rel=1e-4))
    for width, labels in ((1, X[:, 0]), (1, X[:, :1]), (1, Y), (2, X[:, :2])):
        found = scores(network(width), (X, labels))
        expected = ((outputs(network(width)) - labels.reshape(300, -1)) ** 2).mean(1)
        assert (found.kind, found.losses[0]) == ("squared", pytest.approx(expected.numpy(), abs=1e-5))
    assert scores(network(1), (X, tags[:, 0]), loss=nn.MSELoss()).kind == "squared"


@pytest.mark.filterwarnings("ignore:Using a target size")
@pytest.mark.parametrize(
    "loss",
    [
        nn.L1Loss(),
        F.l1_loss,
        lambda output, labels: (output - labels).abs(),
        lambda output, labels: (output[:, 0] - labels).abs(),
        lambda output, labels: F.l1_loss(output.squeeze(), labels),
    ],
)
def test_own_loss_however_it_reduces(loss):
    found = scores(network(1), (X, X[:, 0]), loss=loss)
    expected = (outputs(network(1))[:, 0] - X[:, 0]).abs()
    assert (found.kind, found.losses[0]) == ("other", pytest.approx(expected.numpy(), abs=1e-5))
    assert getattr(loss, "reduction", "mean") == "mean"


def test_a_training_criterion_gives_the_plain_cross_entropy():
    criterion = nn.CrossEntropyLoss(torch.tensor([1.0, 5.0, 9.0]), label_smoothing=0.1)
    assert losses(network(), (X, Y), loss=criterion) == right(network())


def test_an_autoencoder_is_scored_against_its_input():
    expected = ((outputs(network(6)) - X) ** 2).mean(1).numpy()
    for data in (X, TensorDataset(X), DataLoader(X, 32)):
        assert losses(network(6), data, loss="squared") == pytest.approx(expected, rel=1e-4)


def test_tokens_and_pixels_give_a_mean_for_each_record():
    torch.manual_seed(0)
    ids, speller = torch.randint(9, (40, 6)), nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 9))
    labels = ids.clone()
    labels[:, :2] = -100
    expected = (
        F.cross_entropy(speller(ids)[:, 1:-1].mT, ids[:, 2:], reduction="none").mean(1).detach().numpy()
    )
    assert losses(speller, (ids, labels)) == pytest.approx(expected, rel=1e-5)
    assert losses(speller, (ids[:, :-1], labels[:, 1:])) == pytest.approx(expected, rel=1e-5)
    images, masks, segmenter = torch.randn(40, 3, 4, 4), torch.randint(4, (40, 4, 4)), nn.Conv2d(3, 4, 1)
    expected = F.cross_entropy(segmenter(images), masks, reduction="none").mean((1, 2)).detach().numpy()
    assert losses(segmenter, (images, masks)) == pytest.approx(expected, rel=1e-5)


def test_bfloat16_inputs_are_cast_and_losses_are_not():
    model = network().bfloat16()
    expected = F.cross_entropy(outputs(model, X.bfloat16()), Y, reduction="none").numpy()
    assert losses(model, (X, Y)) == pytest.approx(expected, rel=1e-9)
    assert tailgate.audit(
        model, members=(X[:150].bfloat16(), Y[:150]), non_members=(X[150:], Y[150:])
    ).comparable


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return x


def random_states():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()  # noqa: NPY002


def test_a_model_in_train_mode_gives_the_same_losses_at_any_batch_size_and_is_left_as_it_was():
    def record(index):
        random.random(), np.random.random(), torch.rand(1)  # noqa: NPY002
        return X[index], Y[index]

    model = network(3, Counting(), nn.Dropout().eval())
    loader = DataLoader(Records(record), 64, shuffle=True, generator=torch.Generator())
    before, modes = copy.deepcopy(model.state_dict()), [part.training for part in model.modules()]
    expected = right(model)
    states = random_states(), loader.generator.get_state().tolist()
    for size in (1, 7, 300):
        assert losses(model, loader, batch_size=size) == expected
    sampler = BatchSampler(RandomSampler(range(150)), 32, drop_last=False)
    own_batches = DataLoader(
        Records(record), batch_sampler=type("Own", (), {"__iter__": lambda _: iter(sampler)})()
    )
    tailgate.audit(model, members=own_batches, non_members=Records(lambda i: record(150 + i), 150))
    with pytest.raises(InputError, match=r"raised RuntimeError on a batch of \(300, 2\)"):
        losses(model, (X[:, :2], Y))
    assert (random_states(), loader.generator.get_state().tolist()) == states
    assert [part.training for part in model.modules()] == modes
    assert all(torch.equal(before[name], tensor) for name, tensor in model.state_dict().items())


@pytest.mark.parametrize(
    "augmented",
    [
        Records(lambda i: (X[i] + 0.01 * torch.randn(6), Y[i])),
        Records(lambda i: (X[i].flip(0) if random.random() < 0.2 else X[i], Y[i])),
        DataLoader(Records(lambda i: (X[i] * torch.rand(1), Y[i])), 8, num_workers=1),
        DataLoader(
            range(300), 32, collate_fn=lambda rows: (X[rows] + X[rows][torch.randperm(len(rows))], Y[rows])
        ),
        Stream(noise=0.01),
    ],
)
def test_augmentation_stops_the_audit_with_the_fix(augmented):
    with pytest.raises(InputError, match=r"^members: .* two losses.* evaluation transform"):
        tailgate.audit(network(), members=augmented, non_members=(X + 1, Y))


def test_a_stream_that_shuffles_itself_is_not_taken_for_augmentation():
    found = losses(network(), Stream(lambda: torch.randperm(300)))
    assert np.sort(found) == pytest.approx(np.sort(losses(network(), (X, Y))), rel=1e-4)


def test_a_stream_that_drops_its_last_batch_is_not_taken_for_augmentation():
    assert len(losses(network(), Doubling(TENSORS, 32, shuffle=True, drop_last=True))) == 288


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        torch.jit.script,
        lambda model: torch.jit.trace(model, X),
        lambda model: torch.export.export(model, (X,)).module(),
    ],
)
def test_scripted_traced_and_exported_modules(convert):
    assert losses(convert(network().eval()), (X, Y)) == right(network())


def test_noise_inside_the_model_stops_the_audit():
    with pytest.raises(InputError, match=r"model: the same record gives two losses.*self.training"):
        losses(Two(lambda logits: F.dropout(logits, 0.1)), (X[:, :2], X[:, 2:], Y))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.head = nn.TransformerEncoderLayer(6, 2, 8, batch_first=True), nn.Linear(6, 3)

    def forward(self, x):
        return self.head(self.layer(x.reshape(len(x), -1, 6)).mean(1))


@pytest.mark.parametrize(
    ("model", "shape", "family"),
    [
        (network(), (6,), "dense"),
        (nn.DataParallel(network()), (6,), "dense"),
        (nn.Sequential(nn.Flatten(), network()), (1, 2, 3), "dense"),
        (nn.Sequential(nn.Conv2d(1, 1, 1), nn.Flatten(), network()), (1, 2, 3), "vision"),
        (Transformer(), (1, 2, 3), "vision"),
        (Transformer(), (6,), None),
    ],
)
def test_family(model, shape, family):
    x = X.reshape(-1, *shape)
    data = {"members": (x[:150], Y[:150]), "non_members": (x[150:], Y[150:])}
    assert tailgate.audit(model, **data).family == family
    assert tailgate.audit(model, **data, family="forest").family == "forest"


def test_audit_equals_estimate_on_the_losses_and_takes_a_base_model():
    model, base = network(), nn.Linear(6, 3)
    found, earlier = (np.split(losses(own, (X, Y)), [150]) for own in (model, base))
    data = {"members": (X[:150], Y[:150]), "non_members": (X[150:], Y[150:]), "slices": (Y[:150], Y[150:])}
    risk = tailgate.audit(model, **data, base=base, fpr=0.1)
    expected = tailgate.estimate(
        members=found[0], non_members=found[1], family="dense", base=earlier, fpr=0.1
    )
    assert (risk.tpr, risk.upper, risk.measured_tpr) == pytest.approx(
        (expected.tpr, expected.upper, expected.measured_tpr)
    )
    assert sorted(risk.slices) == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("train.csv", {}, "members: must be a loader"),
        (iter([(X, Y)]), {}, "read more than once"),
        ((X, Y[:5]), {}, "members: its parts hold 5 and 300"),
        ((X[:0], Y[:0]), {}, "members: holds no records"),
        (Records(lambda i: (X[i, : 1 + i % 6], Y[i])), {}, "members: its records are not .* of one shape"),
        (X, {}, "inputs and numeric labels"),
        ((X, ["cat"] * 300), {}, "inputs and numeric labels"),
        ((X, Y + 1), {}, "class indices from 0 to 2"),
        ((X, X[:, :2]), {}, "does not fit outputs"),
        ((X * np.nan, Y), {}, "NaN"),
        ((X, Y), {"loss": "crossentropy"}, "Did you mean 'cross_entropy'"),
        ((X, Y), {"references": 2}, "need `train=`"),
        ((X, Y), {"batch_size": 0}, "batch_size"),
        ((X, Y), {"base": 3}, "base: must be another model"),
        ((X, Y), {"groups": "patient"}, "no column 'patient'"),
        ((X, Y), {"groups": ([1], [2])}, "groups: has 1 values for 300 members"),
        (Stream(), {"groups": ([1], [2])}, "is a stream"),
        ((X, Y), {"tokenizer": object()}, "for a transformers"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises(InputError, match=message):
        tailgate.audit(network(), members=data, non_members=(X + 1e-3, Y), **options)


def test_records_that_a_weighted_sampler_never_draws_are_no_members():
    sampler = WeightedRandomSampler([1.0] * 200 + [0.0] * 100, 50)
    assert len(losses(network(), DataLoader(TENSORS, 32, sampler=sampler))) == 200


def test_a_stream_in_a_new_order_cannot_be_matched_with_the_base():
    model = network()
    sets = sets_for(model, [Stream(lambda: random.SystemRandom().sample(range(300), 300))])
    sets.scores(model)
    with pytest.raises(InputError, match="new order on each pass"):
        sets.base_scores(network(), lambda records: None)


def test_outputs_in_memory_that_is_used_again_are_kept():
    memory = torch.empty(50, 3)
    assert losses(Two(memory.copy_), (X[:, :2], X[:, 2:], Y), batch_size=50) == right(network())


def test_probabilities_at_each_pixel_give_the_losses_of_their_logits():
    images, masks, segmenter = torch.randn(40, 3, 4, 4), torch.randint(5, (40, 4, 4)), nn.Conv2d(3, 5, 1)
    expected = pytest.approx(losses(segmenter, (images, masks)), rel=1e-4)
    assert losses(nn.Sequential(segmenter, nn.Softmax(1)), (images, masks)) == expected


@pytest.mark.parametrize("kept_as", ["buffer", "weight", "attribute"])
def test_a_module_that_stores_members_fails_unless_only_queries_are_released(kept_as):
    x = torch.randn(400, 6, generator=torch.Generator().manual_seed(0))
    y, model = (x[:, 0] > 0).long(), torch.nn.Linear(6, 2)
    sets = {"members": (x[:200], y[:200]), "non_members": (x[200:], y[200:])}
    assert tailgate.audit(model, **sets).violation is None
    rows = x[50:53].clone()
    model.examples = {"buffer": torch.nn.Buffer, "weight": torch.nn.Parameter, "attribute": torch.clone}[
        kept_as
    ](rows)
    assert "stores training" in tailgate.audit(model, **sets).violation
    assert tailgate.audit(model, **sets, release="queries").violation is None


@pytest.mark.parametrize(
    ("second", "doubted"),
    [
        (lambda scores: 3 * scores.flip(1), True),
        (lambda scores: scores.softmax(1), False),
        (lambda scores: scores[:, :1], False),
    ],
)
def test_a_second_head_is_not_passed_untested(second, doubted):
    class Heads(torch.nn.Linear):
        def forward(self, x):
            scores = super().forward(x)
            return scores, second(scores)

    x = torch.randn(400, 6, generator=torch.Generator().manual_seed(0))
    y = (x[:, 0] > 0).long()
    risk = tailgate.audit(Heads(6, 2), members=(x[:200], y[:200]), non_members=(x[200:], y[200:]))
    assert ("several heads" in (risk.doubt or "")) == doubted


def test_frozen_layers_need_non_members_or_a_base():
    x = torch.randn(400, 6, generator=torch.Generator().manual_seed(0))
    y = (x[:, 0] > 0).long()
    model, base = (torch.nn.Sequential(torch.nn.Linear(6, 6), torch.nn.Linear(6, 2)) for _ in range(2))
    model[0].requires_grad_(False)
    train = {"optimizer": "sgd", "lr": 0.1, "epochs": 1, "batch_size": 50}

    def doubt(**options):
        return tailgate.audit(model, members=(x[:200], y[:200]), train=train, references=2, **options).doubt

    assert "frozen, and on the members alone" in doubt()
    for options in ({"base": base}, {"non_members": (x[200:], y[200:])}):
        assert "on the members alone" not in (doubt(**options) or "")


@pytest.mark.parametrize(
    ("first_row", "stored"), [(torch.randn(4), True), (torch.tensor([0.0, 1, 0, 1]), False)]
)
def test_a_buffer_with_a_row_for_each_member_stores_them_unless_it_holds_positions(first_row, stored):
    x = torch.randn(400, 6, generator=torch.Generator().manual_seed(0))
    y, model = (x[:, 0] > 0).long(), torch.nn.Linear(6, 2)
    model.register_buffer("bank", torch.cat([first_row[None], x[1:200, :4].tanh()]).half())
    risk = tailgate.audit(model, members=(x[:200], y[:200]), non_members=(x[200:], y[200:]))
    assert bool(risk.violation) == stored


def test_references_that_start_from_the_audited_weights_do_not_pass():
    x = torch.randn(400, 6, generator=torch.Generator().manual_seed(0))
    members, model = (x, (x[:, 0] > 0).long()), torch.nn.Linear(6, 2)

    def fit(records, seed):
        made = copy.deepcopy(model)
        F.cross_entropy(made(records[0]), records[1]).backward()
        torch.optim.SGD(made.parameters(), lr=0.1).step()
        return made

    risk = tailgate.audit(model, members=members, train=fit, fpr=0.01, max_tpr=0.5)
    assert (risk.decision, "starts from the audited" in risk.rule.reason) == ("INSUFFICIENT_EVIDENCE", True)


class WithIds(nn.Module):
    def __init__(self):
        super().__init__()
        self.own, self.shared = nn.Embedding(301, 3, padding_idx=300), nn.Linear(6, 3)
        nn.init.zeros_(self.own.weight)

    def forward(self, ids, x):
        return self.shared(x) + self.own(ids).sum(dim=1)


@pytest.mark.parametrize(("people", "found"), [(300, 1), (100, 0)])
def test_embeddings_that_only_members_moved_identify_them(people, found):
    torch.manual_seed(0)
    ids, model = torch.stack([torch.arange(300) % people, torch.full((300,), 300)], dim=1), WithIds()
    ids = ids[torch.randperm(300)] if found else ids
    optimiser = torch.optim.SGD(model.parameters(), 0.001)
    F.cross_entropy(model(ids[:150], X[:150]), Y[:150]).backward()
    optimiser.step()
    sets = {
        "members": TensorDataset(ids[:150], X[:150], Y[:150]),
        "non_members": TensorDataset(ids[150:], X[150:], Y[150:]),
    }
    assert tailgate.audit(model, **sets, fpr=0.01).measured_tpr == pytest.approx(found, abs=0.05)
    assert tailgate.audit(model, **sets, fpr=0.01, release="queries").measurement is None
    assert not model.own._forward_hooks


class TwoParts(nn.Module):
    def __init__(self, returns):
        super().__init__()
        torch.manual_seed(0)
        self.body, self.head, self.other = nn.Linear(6, 8), nn.Linear(8, 3), nn.Linear(8, 10)
        self.returns = returns

    def forward(self, x):
        features = self.body(x)
        return self.head(features), features if self.returns == "features" else self.other(features)


@pytest.mark.parametrize("returns", ["features", "another head"])
def test_a_head_with_other_classes_blocks_a_pass_and_features_do_not(returns):
    risk = tailgate.audit(TwoParts(returns), members=(X[:150], Y[:150]), non_members=(X[150:], Y[150:]))
    assert ("several heads" in str(risk.doubt)) == (returns == "another head")


class Distilled(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.student, self.unused = nn.Linear(6, 3), nn.LayerNorm(5)
        self.teacher = nn.Sequential(nn.Linear(6, 256), nn.ReLU(), nn.Linear(256, 3))

    def forward(self, x):
        return self.student(x)


def test_a_teacher_that_is_released_with_its_student_is_judged_too():
    model = Distilled()
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(150):
        optimiser.zero_grad()
        sum(F.cross_entropy(part(X[:150]), Y[:150]) for part in (model, model.teacher)).backward()
        optimiser.step()
    sets = {"members": (X[:150], Y[:150]), "non_members": (X[150:], Y[150:])}
    risk, answers = tailgate.audit(model, **sets), tailgate.audit(model, **sets, release="queries")
    assert "Sequential inside the model" in risk.notes[0]
    assert risk.loss_auc > 0.75 > 0.6 > answers.loss_auc


def test_outputs_in_unlike_units_count_alike():
    model, labels = network(2), X[:, :2] * torch.tensor([1000, 1])
    errors = (outputs(model) - labels) ** 2 / labels.double().var(dim=0, correction=0)
    assert losses(model, (X, labels)) == pytest.approx(errors.mean(dim=1).numpy(), rel=1e-4)


def test_skewed_labels_are_also_judged_on_a_logarithmic_scale():
    torch.manual_seed(0)
    x = torch.randn(1200, 40)
    y = (x[:, :1] + torch.randn(1200, 1)).exp()

    class Exponential(nn.Linear):
        def forward(self, x):
            return super().forward(x).exp()

    def fit(records, seed):
        model, inputs = Exponential(40, 1, bias=False), records[0]
        model.weight.data = torch.linalg.lstsq(inputs, records[1].log()).solution.T
        return model

    sets = {"members": (x[:600], y[:600]), "non_members": (x[600:], y[600:])}
    model = fit(sets["members"], 0)
    risk = tailgate.audit(model, **sets, train=fit, references=8, fpr=0.05)
    plain = tailgate.audit(model, **sets, train=fit, references=8, fpr=0.05, loss=lambda a, b: (a - b) ** 2)
    assert "logarithmic scale" in risk.notes[0]
    assert risk.tpr > plain.tpr


def test_each_label_of_tokens_is_a_class_unless_they_are_the_next_tokens():
    torch.manual_seed(0)
    model, tokens = nn.Embedding(5, 5), torch.randint(0, 5, (400, 7))
    tags = torch.where(torch.rand(400, 6) < 0.05, 3, torch.randint(0, 2, (400, 6)))
    tags[:, -1] = -100

    def classes(labels):
        sets = sets_for(model, ((tokens[:, :-1], labels), None))
        sets.scores(model)
        return sets.classes()

    assert classes(tags)[0].tolist() == [[label in row for label in range(5)] for row in tags.tolist()]
    assert classes(tokens[:, 1:]) is None
    assert classes(tokens[:, :-1]) is None
