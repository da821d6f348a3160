"""A module must be asked and scored as it was trained."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tailgate

GENERATOR = torch.Generator().manual_seed(0)
X = torch.randn(1200, 12, generator=GENERATOR)
SCORES = X[:, :4] + torch.randn(1200, 4, generator=GENERATOR)
LABELS = SCORES.argmax(1)
MIXED = torch.cat([X[:, :3], (X[:, 3:] > 0).float()], 1)
IMAGES = torch.rand(1200, 3, 8, 8, generator=GENERATOR) * torch.rand(1200, 1, 1, 1, generator=GENERATOR)
MISSING = torch.rand(1200, 4, generator=GENERATOR) < 0.3


def measured(
    x, y, *, change=lambda x: x, loss=F.cross_entropy, outputs=4, wrap=lambda model: model, judged_by=None
):
    def fit(records, seed):
        first = nn.Conv2d(3, 2, 3) if x.ndim == 4 else nn.Identity()
        model = nn.Sequential(first, nn.Flatten(), nn.LazyLinear(outputs))
        model(torch.zeros(500, *x.shape[1:]))
        optimizer, wrapped = torch.optim.Adam(model.parameters(), 0.1), wrap(model)
        for _ in range(10):
            for rows in torch.randperm(len(records[0])).split(100):
                optimizer.zero_grad()
                loss(wrapped(change(records[0][rows])), records[1][rows]).backward()
                optimizer.step()
        return model

    torch.manual_seed(0)
    sets = {"members": (x[:600], y[:600]), "non_members": (x[600:], y[600:])}
    given = {"loss": judged_by, "train": fit, "budget": 4}
    return tailgate.audit(fit(sets["members"], 0), **sets, **given, fpr=0.01, max_tpr=0.5)


@pytest.mark.parametrize(
    ("x", "change"),
    [
        (X * 0.2 + 0.5, lambda x: (x - 0.5) / 0.2),
        (X + 2, lambda x: x - 2),
        (X.exp(), torch.log),
        (MIXED * torch.tensor([30] + [1] * 11), lambda x: x / torch.tensor([30] + [1] * 11)),
        (IMAGES, lambda x: 2 * x - 1),
        (IMAGES, lambda x: 2 * x - 1 + torch.randn_like(x) / 50),
        (X * 10, lambda x: x / 10 + torch.randn_like(x) / 10),
        (X, lambda x: x.flip(1)),
        (X, lambda x: x * (torch.arange(12) > 1)),
        (IMAGES, lambda x: x.flip(1) if torch.rand(()) < 0.5 else x.flip(1, 3)),
    ],
)
def test_inputs_that_training_changes_do_not_pass(x, change):
    risk = measured(x, LABELS, change=change)
    assert risk.decision == "INSUFFICIENT_EVIDENCE" and "`train` rescales" in risk.doubt


@pytest.mark.parametrize(
    ("x", "change"),
    [
        (MIXED, lambda x: x),
        (MIXED, lambda x: x + torch.randn_like(x) / 20),
        (X, lambda x: (x + x.roll(1, 0)) / 2),
        (X, lambda x: F.dropout(x, 0.5)),
        (X, lambda x: x + 1.5 * torch.randn_like(x)),
        (X.double(), lambda x: x.float()),
        (IMAGES, lambda x: x.flip(-1) if torch.rand(()) < 0.5 else x),
        (IMAGES, lambda x: F.pad(x, (1, 1, 1, 1)).roll(torch.randint(3, (2,)).tolist(), (2, 3))[..., 2:, 2:]),
        (IMAGES, lambda x: x * (0.6 + 0.8 * torch.rand(len(x), 1, 1, 1))),
    ],
)
def test_augmentation_is_no_rescaling(x, change):
    assert "`train` rescales" not in (measured(x, LABELS, change=change).doubt or "")


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_function_may_compile_its_model():
    risk = measured(X, LABELS, wrap=lambda model: torch.compile(model, backend="eager", fullgraph=True))
    assert risk.decision == "PASS"


@pytest.mark.parametrize(
    ("labels", "mark", "each"),
    [
        ((SCORES > 0).float(), -1, F.binary_cross_entropy_with_logits),
        ((SCORES > 0).float(), -100, F.binary_cross_entropy_with_logits),
        ((SCORES / 2 + 3.5).round().clamp(1, 5), 0, F.mse_loss),
        (SCORES, -999, F.mse_loss),
    ],
)
def test_a_mark_for_missing_labels_is_not_scored(labels, mark, each):
    def masked(outputs, y):
        return (each(outputs, y * (y != mark), reduction="none") * (y != mark)).mean(1)

    options = {"y": labels.masked_fill(MISSING, mark), "loss": lambda *pair: masked(*pair).mean()}
    assert "missing" in measured(X, **options).doubt
    assert measured(X, **options, judged_by=masked).decision == "PASS"


@pytest.mark.parametrize("labels", [SCORES.relu(), SCORES.round(), (SCORES + 4).masked_fill(MISSING, 0)])
@pytest.mark.parametrize("loss", [F.mse_loss, F.l1_loss])
def test_zeros_that_were_trained_on_are_labels(labels, loss):
    assert "missing" not in (measured(X, labels, loss=loss).doubt or "")


def test_embeddings_are_no_class_scores():
    def pulled_to_the_last_axes(outputs, y):
        return F.mse_loss(outputs, F.one_hot(y + 12, 16).float())

    assert "embeddings" in measured(X, LABELS, loss=pulled_to_the_last_axes, outputs=16).doubt
    assert measured(X, LABELS, outputs=16).decision == "PASS"


class TwoHeads(nn.Module):
    def __init__(self, heads, read):
        super().__init__()
        self.trunk, self.heads, self.read = nn.Linear(12, 8), nn.ModuleDict(), read
        self.heads.update({name: nn.Linear(8, 4) for name in heads})
        for weight in self.heads.parameters():
            weight.data *= 0.999  # as the least training does

    def forward(self, x):
        return self.read(self.heads, self.trunk(x))


@pytest.mark.parametrize(
    ("heads", "read", "is_doubted"),
    [
        ("ab", lambda heads, x: heads["a"](x), True),
        ("ab", lambda heads, x: heads["a"](x) + F.linear(x, heads["b"].weight), False),
        ("a", lambda heads, x: heads["a"](x), False),
    ],
)
def test_a_head_that_evaluation_does_not_run_is_untested(heads, read, is_doubted):
    def doubt(**options):
        sets = {"members": (X[:600], LABELS[:600]), "non_members": (X[600:], LABELS[600:])}
        return tailgate.audit(TwoHeads(heads, read), **sets, **options).doubt or ""

    assert ("does not run" in doubt()) == is_doubted and "does not run" not in doubt(release="queries")
