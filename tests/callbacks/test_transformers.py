import pytest
import torch
import transformers
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tailgate
from tailgate.callbacks.transformers import RiskCallback
from tailgate.errors import InputError
from tailgate.membership.estimator.calibration import Calibration
from tests.callbacks.training import same_weights
from tests.canaries import tiny
from tests.frameworks.transformers import words

TOKENIZER = words.tokenizer()


def trainer_of(folder, *, model=None, labelled=False, **arguments):
    train, test = (
        [
            {**TOKENIZER(text), "source": text} | ({"label": len(text) % 2} if labelled else {})
            for text in texts
        ]
        for texts in (words.MEMBERS, words.NON_MEMBERS)
    )
    usual = {"eval_strategy": "epoch", "save_strategy": "no", "report_to": "none", "learning_rate": 1e-2}
    sizes = {"per_device_train_batch_size": 15, "per_device_eval_batch_size": 120, "num_train_epochs": 2}
    return transformers.Trainer(
        model or tiny.model(num_hidden_layers=1, initializer_range=0.1),
        transformers.TrainingArguments(folder, use_cpu=True, disable_tqdm=True, **usual | sizes | arguments),
        None if labelled else transformers.DataCollatorForLanguageModeling(TOKENIZER, mlm=False),
        train,
        test,
        TOKENIZER,
    )


def watch(trainer, **options):
    callback = RiskCallback(trainer, **options)
    trainer.add_callback(callback)
    trainer.train()
    return callback.monitor


def test_it_logs_to_tensorboard_and_stops_at_the_budget(tmp_path):
    trainer = trainer_of(tmp_path, report_to="tensorboard", num_train_epochs=30)
    monitor = watch(trainer, max_tpr=0.7, fpr=0.1)
    assert len(monitor.history) == trainer.state.epoch < 30
    assert [risk.tpr > 0.7 for risk in monitor.history] == [False] * (len(monitor.history) - 1) + [True]
    logged = EventAccumulator(str(next(tmp_path.rglob("events*")))).Reload().Scalars("eval/membership_tpr")
    assert [event.value for event in logged] == pytest.approx([risk.tpr for risk in monitor.history])


def test_the_weights_with_the_lowest_evaluation_loss_come_back(tmp_path, monkeypatch):
    # So small a vocabulary gives losses unlike the zoo's, and those are never within a budget.
    monkeypatch.setattr(Calibration, "distances", lambda self, features: {"language": 0.0})
    trainer = trainer_of(tmp_path, num_train_epochs=8, lr_scheduler_type="constant", learning_rate=0.02)
    monitor = watch(trainer, max_tpr=1, fpr=0.1, records=120, keep_best=True)
    losses = [entry["eval_loss"] for entry in trainer.state.log_history if "eval_loss" in entry]
    assert monitor.best == losses.index(min(losses)) < 7
    audited = tailgate.audit(
        trainer.model, members=words.MEMBERS, non_members=words.NON_MEMBERS, tokenizer=TOKENIZER, fpr=0.1
    )
    assert audited.loss_auc == pytest.approx(monitor.history[monitor.best].loss_auc, abs=1e-3)


@pytest.mark.parametrize("strategy", ["epoch", "no"])
def test_training_and_its_own_logs_come_out_exactly_as_they_do_unwatched(tmp_path, strategy):
    plain, watched = (
        trainer_of(tmp_path, eval_strategy=strategy, logging_strategy="epoch") for _ in range(2)
    )
    torch.manual_seed(0)
    plain.train()
    torch.manual_seed(0)
    assert len(watch(watched, traces=True).most_at_risk(5)) == 5
    assert same_weights(plain.model, watched.model)
    assert sum("loss" in entry for entry in watched.state.log_history) == 2


def test_a_classifier_in_mixed_precision_can_pick_its_checkpoint_by_risk(tmp_path):
    best = {"metric_for_best_model": "membership_tpr", "greater_is_better": False, "save_strategy": "epoch"}
    trainer = trainer_of(tmp_path, model=words.classifier(), labelled=True, bf16=True, **best)
    monitor = watch(trainer)
    assert trainer.state.best_metric == min(risk.tpr for risk in monitor.history)


def test_bad_data_is_refused_before_any_training(tmp_path):
    trainer = trainer_of(tmp_path)
    with pytest.raises(InputError, match=r"FPR 0\.001 cannot be resolved"):
        watch(trainer, max_tpr=0.05)
    assert trainer.state.global_step == 0
    trainer.eval_dataset = None
    with pytest.raises(InputError, match="no single eval_dataset"):
        RiskCallback(trainer)
