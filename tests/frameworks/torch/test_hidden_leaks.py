"""Leaks that a module's plain losses do not show."""

import numpy as np
import pytest
import torch
from lightning.pytorch import LightningModule
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler

import tailgate
from tailgate.frameworks.registry import sets_for

GENERATOR = torch.Generator().manual_seed(0)
X, Y = torch.randn(1200, 6, generator=GENERATOR), torch.randint(3, (1200,), generator=GENERATOR)
IDS = torch.randperm(1200, generator=GENERATOR)[:, None]


def halves(x, y):
    return {"members": (x[:600], y[:600]), "non_members": (x[600:], y[600:]), "fpr": 0.01}


class EndToEnd(nn.Module):
    def __init__(self):
        super().__init__()
        self.bags = nn.EmbeddingBag(1200, 3)

    def forward(self, ids):
        return self.bags(ids.flatten(), offsets=torch.arange(len(ids)))


class Bare(nn.Module):
    def __init__(self, read):
        super().__init__()
        self.table, self.read = nn.Parameter(torch.ones(1200, 3)), read

    def forward(self, x):
        return self.read(self.table, x)


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (lambda: Bare(lambda table, ids: table[ids[:, 0]]), IDS),
        (lambda: Bare(lambda table, ids: table[ids, :].sum(1)), IDS),
        (lambda: Bare(lambda table, ids: table.index_select(dim=0, index=ids[:, 0])), IDS),
        (lambda: Bare(lambda table, ids: F.embedding(ids[:, 0], table)), IDS),
        (lambda: Bare(lambda table, x: x @ table), F.one_hot(IDS[:, 0]).float()),
        (lambda: nn.Sequential(nn.EmbeddingBag(1200, 3)), IDS),
        (EndToEnd, IDS),
        (lambda: nn.Linear(1200, 3, bias=False), F.one_hot(IDS[:, 0]).float()),
    ],
)
def test_weights_that_only_members_moved_identify_them(make, x):
    [weight] = (model := make()).parameters()
    nn.init.zeros_(weight)
    F.cross_entropy(model(x[:600]), Y[:600]).backward()
    torch.optim.SGD([weight], 0.001).step()
    attacks = tailgate.audit(model, **halves(x, Y)).measurement.attacks
    assert [own.auc for own in attacks if own.name == "embedding"] == [1]


@pytest.mark.parametrize(("release", "doubted"), [("weights", True), ("queries", False)])
def test_a_row_for_each_member_cannot_pass_on_the_members_alone(release, doubted):
    def fit(records, seed):
        model = Bare(lambda table, ids: table[ids[:, 0]] * 1e-6 + X[ids[:, 0], :3])
        model.table.data[records[0][:, 0]] = 2
        return model

    members = IDS[:600], Y[:600]
    risk = tailgate.audit(fit(members, 0), members=members, train=fit, references=2, fpr=0.1, release=release)
    assert ("single members" in (risk.doubt or "")) == doubted


class Banked(nn.Module):
    def __init__(self, keep):
        super().__init__()
        self.encoder, self.head = nn.Linear(6, 16), nn.Linear(16, 3)
        with torch.no_grad():
            bank = keep(self)
        self.register_parameter("bank", bank) if type(bank) is nn.Parameter else self.register_buffer(
            "bank", bank
        )

    def forward(self, x):
        return self.head(self.encoder(x))


@pytest.mark.parametrize(
    ("keep", "share"),
    [
        (lambda model: model.encoder(X[:150]), 0.25),
        (lambda model: F.normalize(model.encoder(X[:300])).T, 0.5),
        (lambda model: nn.Parameter(model.encoder(X[:150]), requires_grad=False), 0.25),
        (lambda model: (X[:150] * 3000).short(), 0.25),
        (lambda model: torch.randn(150, 16), 0),
    ],
)
def test_a_bank_of_some_members_identifies_them_in_any_form(keep, share):
    torch.manual_seed(0)
    [attack] = tailgate.audit(Banked(keep), **halves(X, Y)).measurement.attacks
    assert attack.points[0].tpr == pytest.approx(share + 0.01, abs=0.03)


def test_padding_is_read_as_in_training():
    class Pooled(nn.Module):
        def __init__(self):
            super().__init__()
            layer = nn.TransformerEncoderLayer(4, 2, 8, dropout=0, batch_first=True)
            self.words, self.encoder = nn.Embedding(9, 4), nn.TransformerEncoder(layer, 1)

        def forward(self, ids):
            return self.encoder(self.words(ids), src_key_padding_mask=ids == 0).mean(1)

    model, ids = Pooled(), F.pad(IDS % 8 + 1, (0, 3))
    [losses] = sets_for(model, [(ids, Y), None]).scores(model).losses
    assert losses == pytest.approx(F.cross_entropy(model(ids), Y, reduction="none").detach(), abs=1e-5)
    assert torch.backends.mha.get_fastpath_enabled()


def test_a_wide_layer_of_dense_features_is_not_looked_up_in():
    assert tailgate.audit(nn.Linear(120, 3), **halves(X.repeat(1, 20), Y)).measurement is None


@pytest.mark.parametrize("form", [lambda model: model, torch.jit.script])
def test_no_prediction_passes_a_model_with_an_embedding_for_each_id(form):
    torch.manual_seed(0)
    model = form(nn.Sequential(nn.Embedding(150, 1), nn.Flatten(0)))
    risk = tailgate.audit(model, **halves(IDS % 150, X[:, 0]), max_tpr=0.9)
    assert (risk.upper < 0.9, risk.decision) == (True, "INSUFFICIENT_EVIDENCE")
    assert "an embedding for each id" in risk.doubt


@pytest.mark.parametrize(("outputs", "loss"), [(60, None), (30, nn.HuberLoss(delta=1e6))])
def test_an_output_in_large_units_hides_no_other(outputs, loss):
    generator = torch.Generator().manual_seed(0)
    x, y = torch.randn(1200, 60, generator=generator), torch.randn(1200, outputs, generator=generator)
    y[:, 0] *= 1000

    def fit(records, seed):
        model = nn.Linear(60, outputs, bias=False)
        model.weight.data = torch.linalg.lstsq(*records).solution.T
        return model

    sets = halves(x, y)
    assert (
        tailgate.audit(fit(sets["members"], 0), **sets, train=fit, loss=loss, max_tpr=0.15).decision == "FAIL"
    )


def test_a_recipe_cannot_repeat_a_weighted_sampler():
    members = DataLoader(TensorDataset(X[:600], Y[:600]), 64, sampler=WeightedRandomSampler(Y[:600] + 1, 600))
    recipe = {"optimizer": "sgd", "lr": 0.001, "epochs": 1, "batch_size": 64}
    risk = tailgate.audit(nn.Linear(6, 3), **halves(X, Y) | {"members": members}, train=recipe, max_tpr=0.5)
    assert risk.decision == "INSUFFICIENT_EVIDENCE"
    assert "sampler" in risk.doubt


class Task(LightningModule):
    def __init__(self, data, saves):
        super().__init__()
        self.layer, self.data = nn.Linear(6, 3), [data]
        self.save_hyperparameters(ignore=[] if saves else ["data"])

    def forward(self, x):
        return self.layer(x)


@pytest.mark.parametrize("saves", [True, False])
@pytest.mark.parametrize("data", [X[:600], np.asarray(X[:600]), TensorDataset(X[:600], Y[:600])])
def test_rows_among_saved_hyperparameters_ship_with_each_checkpoint(data, saves):
    assert sets_for(Task(data, saves), [(X[:600], Y[:600]), None]).describe().holds_records == saves


def test_a_loss_that_compares_a_batchs_records_is_doubted():
    def partial_likelihood(hazards, times):
        ordered = hazards[times.argsort(descending=True), 0]
        return (ordered.logcumsumexp(0) - ordered).mean()

    def doubt(loss):
        sets = sets_for(model := nn.Linear(6, 1), [(X, X[:, 0]), None], loss=loss)
        sets.scores(model)
        return sets.describe().doubt

    assert "the same value" in doubt(partial_likelihood)
    assert doubt(lambda outputs, labels: (outputs[:, 0] - labels).abs().mean()) is None


@pytest.mark.parametrize(
    ("model", "sets", "cause"),
    [
        (nn.Linear(6, 1), halves(X, 100 + 10 * X[:, 0]), "outside the range"),
        (Bare(lambda table, ids: table[ids[:, 0], 0]), halves(IDS % 150, X[:, 0]), "each id"),
    ],
)
def test_a_monitor_has_the_doubts_of_an_audit(model, sets, cause):
    monitor = tailgate.RiskMonitor(**sets, max_tpr=0.9)
    assert cause in monitor.update(model).doubt and not monitor.within_budget


def test_labels_that_were_standardised_for_training_are_doubted():
    risk = tailgate.audit(nn.Linear(6, 1), **halves(X, 100 + 10 * X[:, 0]), max_tpr=0.9)
    assert (risk.decision, "outside the range" in risk.doubt) == ("INSUFFICIENT_EVIDENCE", True)
