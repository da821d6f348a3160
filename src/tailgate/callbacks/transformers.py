"""Risk at each evaluation of a transformers `Trainer`."""

from typing import Any, Unpack

from tailgate.callbacks.monitor import MonitorOptions, Outcome, RiskMonitor
from tailgate.errors import InputError, import_extra
from tailgate.frameworks.transformers.encoding import text_task
from tailgate.frameworks.transformers.trainers import collated, held_out, tokenizer_of

_TrainerCallback: Any = import_extra("transformers", extra="transformers").TrainerCallback


class RiskCallback(_TrainerCallback):  # type: ignore[misc]
    """Logs membership risk through `trainer.log`, and so to TensorBoard, MLflow or W&B.

    It runs at each evaluation, or after each epoch when the trainer makes none. Add it with
    `trainer.add_callback(RiskCallback(trainer, max_tpr=0.05))`.

    Args:
        trainer: Its training and evaluation sets, through its collator, are the members and non-members
            unless `options` name others.
        stop: End training once the estimate is above `max_tpr`.
        options: Those of `RiskMonitor`. `keep_best` goes by `metric_for_best_model`, or else by the
            evaluation loss, and the model has those weights when `train` returns.

    Attributes:
        monitor: Holds the `history`, and lists the records `most_at_risk`.
    """

    def __init__(self, trainer: Any, *, stop: bool = True, **options: Unpack[MonitorOptions]) -> None:
        self._trainer, self._stop, self._training = trainer, stop, False
        self.monitor = monitor = RiskMonitor(**options)
        if monitor.members is None and trainer.train_dataset is not None:
            monitor.members = collated(trainer, trainer.train_dataset)
        if monitor.non_members is None:
            monitor.non_members = held_out(trainer)
        if monitor.members is None or monitor.non_members is None:
            raise InputError(
                "the trainer has no single eval_dataset, or no train_dataset. "
                "Give the callback `non_members=` or `members=`."
            )
        if monitor.tokenizer is None and text_task(trainer.model):
            monitor.tokenizer = tokenizer_of(trainer)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training = True
        self.monitor.prepare(self._trainer.model)
        self.monitor.watch_inputs()

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: dict[str, float], **_: Any) -> None:
        name = (args.metric_for_best_model or "loss").removeprefix("eval_")
        score = metrics.get(f"eval_{name}")
        self._update(control, score if score is None or args.greater_is_better else -score)
        metrics.update(self._logs())

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.eval_strategy == "no":
            wanted = control.should_log  # logging anything cancels the trainer's own entry
            self._update(control, None)
            control.should_log = wanted

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training = False
        self.monitor.finish(self._trainer.model)

    def _update(self, control: Any, score: float | None) -> None:
        self.monitor.update(self._trainer.model, score=score, agree=_from_first_process)
        self._trainer.log(self._logs())
        if self._stop and self._training and self.monitor.over_budget:
            control.should_training_stop = True

    def _logs(self) -> dict[str, float]:
        return {f"eval_{name}": value for name, value in self.monitor.logs.items()}


def _from_first_process(outcome: Outcome) -> Outcome:
    shared: list[Outcome] = import_extra("accelerate.utils", extra="transformers").broadcast_object_list(
        [outcome]
    )
    return shared[0]
