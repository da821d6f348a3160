"""Risk at each validation of a Lightning `Trainer`."""

from typing import Any, Literal, Unpack

from tailgate.callbacks.monitor import MonitorOptions, RiskMonitor
from tailgate.errors import InputError, import_extra, unknown
from tailgate.frameworks.protocol import derives_from

_Callback: Any = import_extra("lightning.pytorch", extra="lightning").Callback


class RiskCallback(_Callback):  # type: ignore[misc]
    """Logs membership risk to the trainer's loggers, and among the metrics that other callbacks can watch.

    It runs after each validation, or after each epoch when there is none. The training and validation
    loaders are the members and non-members unless `options` name others. The module's `forward` must give
    the logits; a module without one must hold a single network.

    Args:
        stop: End training once the estimate is above `max_tpr`.
        best_by, mode: The logged metric that `keep_best` goes by, and whether its `max` or `min` is best.
            By default, it goes by the non-members' loss.
        options: Those of `RiskMonitor`. With `keep_best`, the module has those weights when `fit` returns.

    Attributes:
        monitor: Holds the `history`, and lists the records `most_at_risk`.
    """

    def __init__(
        self,
        *,
        stop: bool = True,
        best_by: str | None = None,
        mode: Literal["min", "max"] = "min",
        **options: Unpack[MonitorOptions],
    ) -> None:
        if mode not in ("min", "max"):
            raise unknown("mode", mode, ("min", "max"))
        self._stop, self._best_by, self._sign = stop, best_by, 1 if mode == "max" else -1
        self._options, self.monitor = options, RiskMonitor(**options)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if self.monitor.history:  # an earlier fit, perhaps of another fold
            self.monitor = RiskMonitor(**self._options)
        if self.monitor.members is None:
            self.monitor.members = _single(trainer.train_dataloader, "training", "members")
            _check_all_are_trained(trainer, self.monitor.members)
        if self.monitor.non_members is None:
            if trainer.enable_validation:
                trainer.fit_loop.epoch_loop.val_loop.setup_data()
            self.monitor.non_members = _single(trainer.val_dataloaders, "validation", "non_members")
        self.monitor.prepare(pl_module)
        self.monitor.watch_inputs()

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            self._update(trainer, pl_module)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if not trainer.enable_validation:
            self._update(trainer, pl_module)

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        # Weight averaging replaces the weights in `on_train_end`, before this.
        self.monitor.finish(pl_module)

    def _update(self, trainer: Any, pl_module: Any) -> None:
        score = None
        if self._best_by:
            if self._best_by not in trainer.callback_metrics:
                raise unknown("logged metric", self._best_by, trainer.callback_metrics)
            score = self._sign * float(trainer.callback_metrics[self._best_by])
        self.monitor.update(pl_module, score=score, agree=trainer.strategy.broadcast)
        logs, tensor = self.monitor.logs, import_extra("torch", extra="lightning").tensor
        trainer.callback_metrics.update({name: tensor(value) for name, value in logs.items()})
        for logger in trainer.loggers:
            logger.log_metrics({**logs, "epoch": trainer.current_epoch}, step=max(0, trainer.global_step - 1))
        if self._stop and self.monitor.over_budget:
            trainer.should_stop = True


def _check_all_are_trained(trainer: Any, loader: Any) -> None:
    """Records that are never trained on would water the risk down."""
    in_order = derives_from(getattr(loader, "sampler", None), "torch", "SequentialSampler")
    if trainer.reload_dataloaders_every_n_epochs or (in_order and trainer.num_training_batches < len(loader)):
        raise InputError(
            "the trainer reloads its loader, or uses only its first batches. Give the callback the records "
            "that are trained on as `members=`."
        )


def _single(loaders: Any, stage: str, option: str) -> Any:
    if isinstance(loaders, list | tuple) and len(loaders) == 1:
        loaders = loaders[0]
    if loaders is None or isinstance(loaders, list | tuple | dict):
        raise InputError(f"the trainer has no single {stage} loader. Give the callback `{option}=`.")
    return loaders
