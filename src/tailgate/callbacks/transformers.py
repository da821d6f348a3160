"""Risk at each evaluation of a transformers `Trainer`."""

from typing import Any, Unpack

from tailgate.callbacks.monitor import MonitorOptions, Outcome, RiskMonitor
from tailgate.errors import InputError, import_extra
from tailgate.frameworks.transformers.texts import text_task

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
        if monitor.members is None:
            monitor.members = self._loader(trainer.train_dataset, "train_dataset", "members")
        if monitor.non_members is None:
            monitor.non_members = self._loader(trainer.eval_dataset, "eval_dataset", "non_members")
        if monitor.tokenizer is None and text_task(trainer.model):
            monitor.tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._training = True
        self.monitor.prepare(self._trainer.model)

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

    def _loader(self, dataset: Any, argument: str, option: str) -> Any:
        """The whole of `dataset`: the trainer's own loaders hold only this process's share."""
        if dataset is None or isinstance(dataset, dict):
            raise InputError(f"the trainer has no single {argument}. Give the callback `{option}=`.")
        trainer = self._trainer
        # Some collators pack a batch of texts into one row; texts are batched again by length anyway.
        packs = text_task(trainer.model) == "causal"
        return import_extra("torch.utils.data", extra="transformers").DataLoader(
            dataset,
            batch_size=1 if packs else trainer.args.per_device_eval_batch_size,
            collate_fn=trainer._get_collator_with_removed_columns(trainer.data_collator),
            num_workers=trainer.args.dataloader_num_workers,
        )


def _from_first_process(outcome: Outcome) -> Outcome:
    shared: list[Outcome] = import_extra("accelerate.utils", extra="transformers").broadcast_object_list(
        [outcome]
    )
    return shared[0]
