"""Loaders, wrappers and hooks that other libraries put between the records and the network."""

import lightning
import numpy as np
import opacus
import pytest
import torch
from opacus.utils.batch_memory_manager import wrap_data_loader
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Sampler, TensorDataset

from tailgate.errors import InputError
from tailgate.frameworks.protocol import CannotRetrain, Pool
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.torch.state import evaluating

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

GENERATOR = torch.Generator().manual_seed(0)
X, Y = torch.randn(300, 6, generator=GENERATOR), torch.randint(3, (300,), generator=GENERATOR)
RECORDS = TensorDataset(X, Y)


def losses(model, data):
    return sets_for(model, [data]).scores(model).losses[0]


def right(network, x=X):
    return pytest.approx(F.cross_entropy(network(x), Y, reduction="none").detach().numpy(), rel=1e-4)


def test_every_member_of_a_poisson_loader_is_read():
    network = nn.Linear(6, 3)
    expected = right(network)
    model, optimizer, loader = opacus.PrivacyEngine().make_private(
        module=network,
        optimizer=torch.optim.SGD(network.parameters(), 0.1),
        data_loader=DataLoader(RECORDS, 30),
        noise_multiplier=1,
        max_grad_norm=1,
    )
    assert losses(model, loader) == expected
    assert (
        losses(model, wrap_data_loader(data_loader=loader, max_batch_size=8, optimizer=optimizer)) == expected
    )
    assert sets_for(model, [loader]).records([np.arange(90)]).batch_size == 30
    recipe = {"optimizer": "sgd", "lr": 0.1, "epochs": 1, "batch_size": 30}
    with pytest.raises(CannotRetrain, match="cannot repeat DP-SGD"):
        sets_for(model, [loader]).retraining(Pool([np.arange(300)], np.arange(300)), recipe)


class Own(Sampler):
    def __init__(self, draw):
        self.draw, self.epoch = draw, 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return iter(self.draw(self.epoch))


@pytest.mark.parametrize(
    "options",
    [
        {"batch_sampler": Own(lambda epoch: torch.randint(300, (10, 30)).tolist())},
        {"batch_sampler": Own(lambda epoch: iter(lambda: torch.randint(300, (30,)).tolist(), None))},
        {"sampler": Own(lambda epoch: range(epoch % 3, 300, 3)), "batch_size": 30},
    ],
    ids=["with replacement", "endless", "a shard for each epoch"],
)
def test_a_sampler_that_draws_some_records_in_each_pass_gives_them_all(options):
    torch.manual_seed(0)
    network = nn.Linear(6, 3)
    assert losses(network, DataLoader(RECORDS, **options)) == right(network)


def test_fabric_wrappers():
    network, fabric = nn.Linear(6, 3), lightning.Fabric(accelerator="cpu")
    loader = fabric.setup_dataloaders(DataLoader(RECORDS, 64, shuffle=True, drop_last=True))
    assert losses(fabric.setup(network), loader) == right(network)


def test_buffers_may_be_sparse_and_are_copied_once(monkeypatch):
    model, copied, clone = nn.Linear(6, 3), [], torch.Tensor.clone
    model.register_buffer("graph", torch.eye(3).to_sparse())
    model.register_buffer("packed", torch.zeros(12345))
    monkeypatch.setattr(torch.Tensor, "clone", lambda own: copied.append(own.numel()) or clone(own))
    with evaluating(model):
        assert losses(model, RECORDS) == right(model)
    assert copied.count(12345) == 1
    assert sets_for(model, [RECORDS]).describe().digest


class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = nn.Linear(6, 3)

    def training_step(self, batch):
        return F.cross_entropy(self.network(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def doubled(self, batch, *_):
    batch[0] *= 2
    if self.trainer.training:
        batch[0] += torch.randn_like(batch[0])
    return batch


@pytest.mark.parametrize(
    "hook", ["on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer"]
)
def test_batches_go_through_the_hooks_of_a_lightning_module(hook):
    task, x = type("Hooked", (Task,), {hook: doubled})(), X.clone()
    assert losses(task, (x, Y)) == right(task.network, 2 * X)
    assert torch.equal(x, X) and task._trainer is None and task.training


def test_batches_go_through_the_hooks_of_the_data_module():
    members = {"on_after_batch_transfer": doubled, "train_dataloader": lambda self: DataLoader(RECORDS, 100)}
    task, data = Task(), type("Data", (lightning.LightningDataModule,), members)()
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    lightning.Trainer(accelerator="cpu", max_epochs=1, **quiet).fit(task, data)
    assert losses(task, RECORDS) == right(task.network, 2 * X)


def test_a_step_that_prepares_its_own_inputs_is_refused():
    class Scaling(Task):
        def training_step(self, batch, index):
            return super().training_step([batch[0] / 255, batch[1]])

    class Augmenting(Task):
        def training_step(self, batch):
            return super().training_step([batch[0] + torch.randn(6), batch[1]])

        def validation_step(self, batch):
            self.log("loss", super().training_step(batch))

    with pytest.raises(InputError, match="steps change a batch"):
        losses(Scaling(), RECORDS)
    task = Augmenting()
    assert losses(task, RECORDS) == right(task.network)
