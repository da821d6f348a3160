"""What a module holds beside the weights that it answers with."""

import copy
import io
from argparse import Namespace
from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace

import peft
import pytest
import torch
from lightning.pytorch import LightningModule
from torch import nn
from torch.ao import pruning, quantization
from torch.nn.utils import parameters_to_vector, parametrizations, prune
from torch.utils.data import ConcatDataset, DataLoader, Subset, TensorDataset

import tailgate
from tailgate.auditing.subject import model_digest, model_digests
from tailgate.frameworks.registry import sets_for

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")

GENERATOR = torch.Generator().manual_seed(0)
X, Y = torch.randn(600, 6, generator=GENERATOR), torch.randint(3, (600,), generator=GENERATOR)
MEMBERS, OTHERS = (X[:300], Y[:300]), (X[300:], Y[300:])


def trained(seed=0, middle=nn.ReLU):
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(6, 16), middle(), nn.Linear(16, 3))
    for weight in model.parameters():
        weight.data *= 0.999  # as the least training does
    return model


def described(model, **options):
    sets = sets_for(model, [MEMBERS, OTHERS], **options)
    sets.scores(model)
    return sets.describe()


class Holder(nn.Module):
    def __init__(self, buffers=(), extra=None, net=None, **attributes):
        super().__init__()
        self.net, self.extra = net or trained(), lambda: extra
        for place, buffer in enumerate(buffers):
            self.register_buffer(f"kept{place}", buffer.detach().clone())
        for name, value in attributes.items():
            setattr(self, name, value)

    def forward(self, x):
        return self.net(x)

    def get_extra_state(self):
        return self.extra()


def pruned(*, remove=False, amount=0.5, model=None):
    prune.l1_unstructured((model := model or trained())[0], "weight", amount)
    if remove:
        prune.remove(model[0], "weight")
    return model


def sparsified(*, squash):
    sparsifier, model = pruning.WeightNormSparsifier(0.5, (1, 2)), trained()
    sparsifier.prepare(model, [{"tensor_fqn": "0.weight"}])
    sparsifier.step()
    if squash:
        sparsifier.squash_mask()
    return model


def adapted(*, second_trained, both=False):
    model = peft.get_peft_model(trained(), peft.LoraConfig(target_modules=["0"], init_lora_weights=False))
    model.add_adapter("old", peft.LoraConfig(r=2, target_modules=["2"], init_lora_weights=not second_trained))
    model.base_model.set_adapter(["default", "old"] if both else "default")
    return model


def normed(norm):
    norm((model := trained())[0])
    return model


def observed():
    (model := trained()).qconfig = quantization.get_default_qat_qconfig()
    quantization.prepare_qat(model, inplace=True)(X)
    return model.apply(quantization.disable_observer)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (pruned, "prune.remove"),
        (lambda: sparsified(squash=False), "squash_mask"),
        (lambda: adapted(second_trained=True), "delete_adapter"),
        (lambda: Holder(trained(1).parameters()), "second set"),
        (lambda: Holder(trained(1).parameters()).requires_grad_(False), "second set"),
        (lambda: Holder([trained(1)[0].weight, trained(1)[2].weight]), "second set"),
        (lambda: Holder([parameters_to_vector(trained(1).parameters())]), "second set"),
        (lambda: Holder(online=nn.ParameterList(trained(1).parameters())), "second set"),
        (lambda: Holder(extra={"online": trained(1).state_dict()}), "second set"),
    ],
)
def test_weights_that_the_answers_do_not_show_are_untested(make, cause):
    assert cause in described(make()).doubt
    assert not described(make(), weights_released=False).doubt
    assert cause not in (tailgate.RiskMonitor(members=MEMBERS, non_members=OTHERS).update(make()).doubt or "")


@pytest.mark.parametrize(
    "make",
    [
        lambda: pruned(remove=True),
        lambda: pruned(amount=0),
        lambda: pruned(model=nn.Sequential(nn.Linear(6, 3))),
        lambda: sparsified(squash=True),
        lambda: adapted(second_trained=False),
        lambda: adapted(second_trained=True, both=True),
        lambda: Holder(trained().parameters()),
        lambda: Holder(nn.Sequential(nn.Linear(6, 16), nn.Linear(16, 3)).parameters()),
        lambda: Holder([torch.randn(3, 16)], token=nn.Parameter(torch.randn(1, 6), requires_grad=False)),
        lambda: Holder([torch.ones(16, 6).tril(), torch.ones(3, 16).tril()]),
        lambda: trained(middle=lambda: nn.BatchNorm1d(16)),
        lambda: normed(parametrizations.weight_norm),
        lambda: normed(parametrizations.spectral_norm),
        lambda: normed(parametrizations.orthogonal),
        lambda: normed(nn.utils.spectral_norm),
        lambda: normed(lambda layer: layer.requires_grad_(False)),
        observed,
    ],
)
def test_statistics_masks_and_untrained_copies_are_no_doubt(make):
    assert not described(make()).doubt


@dataclass
class Settings:
    heat: object = 1.0
    folder: str = "runs"


@pytest.mark.parametrize(
    "keep",
    [
        lambda x, y: x.numpy(),
        lambda x, y: list(x),
        lambda x, y: deque(zip(x[:20], y, strict=False)),
        lambda x, y: {"tasks": [x[:50].double().numpy()]},
        lambda x, y: Settings(x),
        lambda x, y: ConcatDataset([Subset(TensorDataset(x, y), range(9))]),
    ],
)
def test_members_in_any_container_are_held(keep):
    for where in ("data", "extra"):
        assert described(Holder(**{where: keep(*MEMBERS)})).holds_records
        assert not described(Holder(**{where: keep(*OTHERS)})).holds_records


def test_a_loader_is_not_opened_and_what_the_audit_asked_is_not_held():
    model = Holder(loader=DataLoader(TensorDataset(*MEMBERS)), seen=[])
    model.seen.append(SimpleNamespace(seen=model.seen))
    model.net.register_forward_pre_hook(lambda _, inputs: model.seen.append(inputs))
    assert not described(model).holds_records


class Contained(nn.Module):
    def __init__(self, seed=0, shift=0.0, heat=1.0, folder="runs", kind=Settings):
        super().__init__()
        self.net, self.heads, self.owner = trained(), {"a": [trained(seed)]}, [self]
        self.shifts, self.settings = [nn.Parameter(torch.tensor(shift))], kind(heat=heat, folder=folder)
        self.log = SimpleNamespace(calls=0, sizes={"all": []}, counts=[0], total=torch.zeros(()), losses=[])

    def forward(self, x):
        self.log.calls += 1
        self.log.sizes["all"].append(len(x))
        self.log.counts[0] += 1
        self.log.total.add_(len(x))
        return (self.owner[0].net(x) + self.heads["a"][0](x) + self.shifts[0]) / self.settings.heat


@pytest.mark.parametrize("kind", [Settings, Namespace, SimpleNamespace])
@pytest.mark.parametrize(
    ("options", "same"),
    [({"folder": "other"}, True), ({"seed": 1}, False), ({"shift": 1.0}, False), ({"heat": 2.0}, False)],
)
def test_the_digest_covers_what_forward_reads_in_containers_but_no_log(kind, options, same):
    model, file = Contained(kind=kind), io.BytesIO()
    torch.save(model, file)
    model.log.losses.append(0.5)
    judged = described(model).digest
    assert judged == model_digest(torch.load(io.BytesIO(file.getvalue()), weights_only=False))
    assert (judged in model_digests(Contained(kind=kind, **options))) == same


def test_only_hyperparameters_that_forward_reads_count():
    class Task(LightningModule):
        def __init__(self, heat=1.0, shift=0.0, lr=0.1):
            super().__init__()
            self.save_hyperparameters()
            self.net = trained()

        def forward(self, x):
            return self.net(x) / self.hparams.heat + self.hparams["shift"]

    assert model_digest(Task()) == model_digest(Task(lr=1.0))
    assert len({model_digest(own) for own in (Task(), Task(heat=2.0), Task(shift=1.0))}) == 3


def test_a_digest_from_before_containers_counted_is_known():
    model = nn.Sequential(nn.Linear(2, 2), nn.LeakyReLU())
    for weight in model.parameters():
        weight.data.fill_(0.5)
    assert "lists" in model_digests(model)["dbac9cf146f89d2550060719f8eb20acceba1e9b5bd3621b1c4ea35aa57501ca"]


@pytest.mark.parametrize("made_inside", [False, True])
def test_inference_mode_changes_no_audit(made_inside):
    def risk(model, **options):
        return tailgate.audit(model, members=copy.deepcopy(MEMBERS), non_members=OTHERS, fpr=0.1, **options)

    recipe = {
        "train": {"optimizer": "sgd", "lr": 0.1, "epochs": 20, "batch_size": 64},
        "max_tpr": 0.3,
        "budget": 2,
    }
    model, idle = trained(), Holder(other=trained(1)[2])
    outside = risk(model, **recipe)
    with torch.inference_mode():
        inside = risk(trained() if made_inside else model, **recipe)
        assert (inside.basis, inside.tpr) == ("measured", outside.tpr)
        assert "does not run" in risk(Holder(other=trained(1)[2]) if made_inside else idle).doubt
        assert torch.is_inference_mode_enabled() and not torch.is_grad_enabled()
