"""The progress bar, and telling which callbacks must see every batch."""

import sys

import keras
from tqdm import tqdm

Logs = dict[str, float]

_BATCH_HOOKS = [
    f"on_{phase}batch_{edge}" for phase in ("", "train_", "test_") for edge in ("begin", "end")
]
_SECONDS_BEFORE_A_BAR = 2


def watches_batches(callback: keras.callbacks.Callback) -> bool:
    """Tell whether a callback does anything between one batch and the next."""
    if type(callback) is keras.callbacks.ModelCheckpoint:
        return callback.save_freq != "epoch"
    return any(
        getattr(getattr(callback, hook), "__func__", None)
        is not getattr(keras.callbacks.Callback, hook)
        for hook in _BATCH_HOOKS
    )


class ProgressBar(keras.callbacks.Callback):
    """One bar for a whole run. With ``verbose="auto"`` it appears only if the run is long."""

    async_safe = True  # or Keras would wait for each batch's logs

    def __init__(self, verbose: int | str) -> None:
        super().__init__()
        self._verbose = verbose
        self._bar: tqdm | None = None
        self._steps_before = 0

    def _start_bar(self, first_epoch: int) -> tqdm:
        steps = self.params["steps"]
        return tqdm(
            total=steps * (self.params["epochs"] - first_epoch) if steps else None,
            unit="step",
            delay=_SECONDS_BEFORE_A_BAR if self._verbose == "auto" else 0,
            mininterval=0.25,
            file=sys.stdout,
        )

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        if self._bar is None:
            self._bar = self._start_bar(epoch)
        self._steps_before = self._bar.n
        self._bar.set_description(f"epoch {epoch + 1}/{self.params['epochs']}", refresh=False)

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        if self._bar is not None:
            self._bar.update(max(0, self._steps_before + batch + 1 - self._bar.n))

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if self._bar is not None and logs:
            losses = {name: logs[name] for name in ("loss", "val_loss") if name in logs}
            self._bar.set_postfix(losses, refresh=False)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
