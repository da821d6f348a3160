"""TorchScript meets the attacks and checks that the same eager module does."""

import io

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tailgate
from tailgate.errors import InputError
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.torch.weights.stored import trained_layers
from tests.frameworks.torch.test_hidden_leaks import IDS, Banked, EndToEnd, X, Y, halves

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")


def reloaded(script):
    torch.jit.save(script, file := io.BytesIO())
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.fixture(params=["scripted", "traced", "loaded"])
def convert(request):
    return {
        "scripted": lambda model, x: torch.jit.script(model),
        "traced": lambda model, x: torch.jit.trace(model, x[:5]),
        "loaded": lambda model, x: reloaded(torch.jit.script(model)),
    }[request.param]


class Indexed(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Parameter(torch.ones(1200, 3))

    def forward(self, ids):
        return self.table[ids[:, 0]]


class Selected(Indexed):
    def forward(self, ids):
        return self.table.index_select(0, ids[:, 0])


class Multiplied(Indexed):
    def forward(self, x):
        return x @ self.table


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (Indexed, IDS),
        (Selected, IDS),
        (Multiplied, F.one_hot(IDS[:, 0]).float()),
        (lambda: nn.Sequential(nn.Embedding(1200, 3, padding_idx=0), nn.Flatten()), IDS),
        (lambda: nn.Sequential(nn.EmbeddingBag(1200, 3)), IDS),
        (lambda: nn.Linear(1200, 3, bias=False), F.one_hot(IDS[:, 0]).float()),
    ],
)
def test_weights_that_only_members_moved_identify_them(convert, make, x):
    [weight] = (model := make()).parameters()
    nn.init.zeros_(weight)
    F.cross_entropy(model(x[:600]), Y[:600]).backward()
    torch.optim.SGD([weight], 0.001).step()
    attacks = tailgate.audit(convert(model, x), **halves(x, Y)).measurement.attacks
    assert [own.auc for own in attacks if own.name == "embedding"] == [pytest.approx(1, abs=0.002)]


def test_bags_end_to_end_are_read_in_a_script_inside_a_module():
    model = EndToEnd()
    model.bags.weight.data[IDS[600:, 0]] = 0
    model.bags.weight.data[IDS[:600, 0]] = F.one_hot(Y[:600]) / 100
    [attack] = tailgate.audit(nn.Sequential(torch.jit.script(model)), **halves(IDS, Y)).measurement.attacks
    assert attack.auc == 1


@pytest.mark.parametrize(
    ("keep", "share"),
    [
        (lambda model: F.normalize(model.encoder(X[:300])).T, 0.5),
        (lambda model: nn.Parameter(model.encoder(X[:150]), requires_grad=False), 0.25),
        (lambda model: torch.randn(150, 16), 0),
    ],
)
def test_a_bank_of_some_members_identifies_them(convert, keep, share):
    torch.manual_seed(0)
    [attack] = tailgate.audit(convert(Banked(keep), X), **halves(X, Y)).measurement.attacks
    assert attack.points[0].tpr == pytest.approx(share + 0.01, abs=0.03)


class Nearest(nn.Module):
    def __init__(self, rows):
        super().__init__()
        self.rows = [rows]

    def forward(self, x):
        return -torch.cdist(x, self.rows[0])[:, :3]


@pytest.mark.parametrize(("rows", "held"), [(X[:50], True), (X[:50] + 1, False)])
def test_rows_in_an_attribute_or_a_constant_are_found(convert, rows, held):
    sets = sets_for(convert(Nearest(rows.clone()), X), [(X[:600], Y[:600]), None])
    assert sets.describe().holds_records == held


class Standardising(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner
        self.register_buffer("scale", torch.full((6,), 20.0))

    def forward(self, x):
        return self.inner(x / self.scale)


@pytest.mark.parametrize("ships_the_step", [False, True])
def test_a_script_must_get_the_inputs_that_were_trained(convert, ships_the_step):
    def fit(records, seed):
        model = nn.Sequential(nn.Linear(6, 3))
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for _ in range(4):
            optimizer.zero_grad()
            F.cross_entropy(model(records[0] / 20), records[1]).backward()
            optimizer.step()
        return convert(Standardising(model) if ships_the_step else model, X)

    sets = halves(20 * X, Y)
    risk = tailgate.audit(fit(sets["members"], 0), **sets, train=fit, max_tpr=0.5, budget=4)
    assert ("`train` rescales" in (risk.doubt or "")) != ships_the_step


class Spare(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk, self.head, self.spare = nn.Linear(6, 8), nn.Linear(8, 3), nn.Linear(8, 3)

    def forward(self, x):
        return self.head(self.trunk(x))


@pytest.mark.parametrize("is_trained", [False, True])
def test_an_unused_layer_is_doubted_only_if_it_was_trained(convert, is_trained):
    torch.manual_seed(0)
    model = Spare()
    F.cross_entropy(model.spare(model.trunk(X)) if is_trained else model(X), Y).backward()
    torch.optim.AdamW(model.parameters(), 1e-6).step()
    for form in (model, convert(model, X)):
        assert ("does not run" in (tailgate.audit(form, **halves(X, Y)).doubt or "")) == is_trained


def test_new_layers_of_any_shape_are_told_from_those_that_took_one_step():
    torch.manual_seed(0)
    layers = [nn.Linear(width, 16) for width in range(1, 300)]
    layers += [nn.Conv2d(4, 8, 3, groups=2), nn.ConvTranspose1d(4, 6, 5), nn.Linear(768, 1000)]
    model = nn.ModuleList(layers)
    assert not trained_layers(model)
    for weight in model.parameters():
        weight.data += 1e-6 * torch.randn_like(weight)
    assert len(trained_layers(model)) == len(layers)


def test_a_frozen_script_is_refused():
    with pytest.raises(InputError, match=r"before `torch\.jit\.freeze`"):
        tailgate.audit(torch.jit.freeze(torch.jit.script(Spare().eval())), **halves(X, Y))
