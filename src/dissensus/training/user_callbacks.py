"""The user's callbacks: those of `trainer.callbacks`, and those given to `dissensus.train`."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from pytorch_lightning import Callback

from dissensus.errors import DissensusError
from dissensus.estimators.registry import imported

# For each stateful callback, the first values of the attributes that a fit has changed.
_before_fit: WeakKeyDictionary[Callback, dict[str, Any]] = WeakKeyDictionary()


def instantiated(entries: Sequence[dict[str, Any]], given: Sequence[Any] = ()) -> list[Callback]:
    """Return new callbacks for Hydra's `_target_` entries, followed by the `given` objects."""
    try:
        callbacks = [*(instantiate(entry, _convert_="all") for entry in entries), *given]
    except InstantiationException as error:
        reason = " ".join(str(error).split())
        raise DissensusError(f"An entry of trainer.callbacks cannot be made: {reason}") from None
    for callback in callbacks:
        if not isinstance(callback, Callback):
            raise DissensusError(f"{callback!r} is not an instance of pytorch_lightning.Callback.")
    return callbacks


def check_user_objects(model: str, callbacks: Sequence[Any], module: Any) -> None:
    """Check `train`'s `callbacks` and `module`. Reset the callbacks, whose state is hashed next."""
    if model not in ("multitask", "committee", "blend") and (module or model != "llm"):
        raise DissensusError(
            f"model={model} would ignore callbacks and module. Leave them out, or use "
            'model="multitask".'
        )
    base = imported("training.module:MultitaskModule")
    if module is not None and not (isinstance(module, type) and issubclass(module, base)):
        raise DissensusError(f"module must be a subclass of MultitaskModule, not {module!r}.")
    reset(instantiated([], callbacks))


def reset(callbacks: Sequence[Callback]) -> None:
    """Undo what the last fit did, so that one fold's `EarlyStopping` does not stop the next."""
    for callback in callbacks:
        vars(callback).update(_before_fit.pop(callback, {}))


@contextmanager
def for_one_fit(callbacks: Sequence[Callback]) -> Iterator[None]:
    """Reset the callbacks that have a `state_dict`. Their state stays readable after the fit."""
    reset(callbacks)
    stateful = [callback for callback in callbacks if callback.state_dict()]
    before = [{name: copy.copy(value) for name, value in vars(c).items()} for c in stateful]
    try:
        yield
    finally:
        for callback in callbacks:  # Lightning lends each callback the module's logging methods
            vars(callback).pop("log", None)
            vars(callback).pop("log_dict", None)
        for callback, values in zip(stateful, before, strict=True):
            now = vars(callback)
            _before_fit[callback] = {n: v for n, v in values.items() if repr(v) != repr(now.get(n))}
