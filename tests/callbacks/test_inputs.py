"""A monitor must score the inputs that the loop trains on."""

import copy
import gc
import pickle

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from tailgate.callbacks.lightning import RiskCallback
from tailgate.callbacks.monitor import RiskMonitor
from tailgate.errors import InputError
from tests.callbacks import training
from tests.callbacks.training import BUDGET, X, Y, network

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def monitor_of(x=X, **options):
    return RiskMonitor(members=(x[:500], Y[:500]), non_members=(x[500:], Y[500:]), **BUDGET, **options)


def epoch(model, x, order=None):
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    for rows in (torch.randperm(500) if order is None else order).split(50):
        optimizer.zero_grad()
        F.cross_entropy(model(x[rows]), Y[rows]).backward()
        optimizer.step()


def is_doubted(monitor, model):
    return "Training rescales" in (monitor.update(model).doubt or "")


@pytest.mark.parametrize(
    "form", [lambda model: model, torch.jit.script, lambda model: torch.compile(model, backend="eager")]
)
@pytest.mark.parametrize(
    ("given", "trained", "is_changed"),
    [
        (X / 8, X, True),
        (X + 3, X, True),
        (X, X.sigmoid(), True),
        (X, X, False),
        (X, X + torch.randn_like(X) / 4, False),
        (X.double(), X, False),
    ],
)
def test_a_loop_that_rescales_its_inputs_is_never_within_the_budget(form, given, trained, is_changed):
    model, monitor = form(network()), monitor_of(given)
    epoch(model, trained)
    assert is_doubted(monitor, model) == is_changed == is_doubted(monitor, model)
    assert not (is_changed and monitor.within_budget)


def test_a_sampler_that_favours_unusual_records_changes_none():
    x = X * torch.where(torch.arange(1000) % 20 == 0, 30, 1)[:, None]
    model, monitor = network(), monitor_of(x)
    epoch(model, x, torch.cat([torch.arange(0, 500, 20).repeat(30), torch.arange(250)]))
    assert not is_doubted(monitor, model)


def test_weights_that_were_kept_before_the_change_showed_do_not_come_back(monkeypatch, caplog):
    model, monitor = network(), monitor_of(X / 8, keep_best=True)
    with monkeypatch.context() as patch:
        patch.setattr(RiskMonitor, "within_budget", True)
        monitor.update(model)
    epoch(model, X)
    assert monitor.best == 0 and is_doubted(monitor, model) and "Training rescales" in caplog.text
    with pytest.raises(InputError, match="Training rescales"):
        monitor.restore_best(model)


def test_an_earlier_stage_on_other_data_is_forgotten():
    model, monitor = network(), monitor_of()
    epoch(model, 9 * X)
    monitor.update(model)
    epoch(model, X)
    assert not is_doubted(monitor, model)


def test_the_right_layer_is_found_when_another_model_trained_first():
    model, monitor = network(), monitor_of(X / 8)
    epoch(nn.Linear(100, 5), X)
    monitor.update(model)
    epoch(model, X)
    assert is_doubted(monitor, model)


def test_no_hook_outlives_the_check_or_its_monitor_and_none_is_pickled():
    gc.collect()
    hooks = nn.modules.module._global_forward_pre_hooks
    before, model, monitor = len(hooks), network(), monitor_of()
    pickle.dumps((model, copy.deepcopy(monitor)))
    epoch(model, X)
    monitor.update(model)
    monitor_of()
    assert len(hooks) == before


def test_a_training_step_that_alone_rescales_is_found(monkeypatch):
    def step(scale):
        return lambda self, batch: F.cross_entropy(self.network(scale * batch[0]), batch[1])

    monkeypatch.setattr(training.Task, "training_step", step(10))
    monkeypatch.setattr(training.Task, "validation_step", step(1))
    training.fit([callback := RiskCallback(**BUDGET)], epochs=1)
    assert "Training rescales" in callback.monitor.history[0].doubt


@pytest.mark.parametrize("is_changed", [False, True])
@pytest.mark.parametrize("other_is_first", [False, True])
def test_only_the_monitored_model_s_own_inputs_count(is_changed, other_is_first):
    model, other, monitor = network(), network(), monitor_of()
    runs = [(model, 8 * X if is_changed else X), (other, X if is_changed else 8 * X)]
    for own, x in reversed(runs) if other_is_first else runs:
        epoch(own, x)
    assert is_doubted(monitor, model) == is_changed


def test_a_teacher_that_is_called_inside_one_module_with_its_student_does_not_count():
    class Distilling(nn.Module):
        def __init__(self):
            super().__init__()
            self.teacher, self.student = network(), network()

        def forward(self, x):
            return self.teacher(8 * x).detach() + self.student(x)

    both, monitor = Distilling(), monitor_of()
    for _ in range(2):
        epoch(both, X)
        assert not is_doubted(monitor, both.student)


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_moving_average_is_judged_by_the_model_that_trains(is_changed):
    model, monitor = network(), monitor_of()
    epoch(model, 8 * X if is_changed else X)
    assert is_doubted(monitor, copy.deepcopy(model)) == is_changed


def test_a_baseline_and_an_update_before_training_settle_nothing():
    model, baseline, monitor = network(), network(), monitor_of()
    epoch(baseline, X)
    monitor.update(model)
    epoch(model, 8 * X)
    assert is_doubted(monitor, model)


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))])
def test_a_copy_of_a_used_monitor_goes_on_where_it_was(copied):
    model, monitor = network(), monitor_of()
    monitor.update(model)
    again = copied(monitor)
    epoch(model, 8 * X)
    assert is_doubted(again, model) and is_doubted(monitor, model)
    assert [own.tpr for own in again.history] == [own.tpr for own in monitor.history]
    training.fit([callback := RiskCallback(**BUDGET)], epochs=1)
    assert len(copied(callback).monitor.history) == 1
