"""The Python functions leave the user's process as they found it."""

import logging
import os
import signal
import warnings

import dissensus

LOGGERS = ("", "pytorch_lightning", "transformers", "huggingface_hub", "datasets")


def state():
    levels = [logging.getLogger(name).level for name in LOGGERS]
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return levels, handlers, list(warnings.filters), dict(os.environ)


def test_training_and_loading_change_no_global_setting(train, caplog):
    train()  # the libraries add warning filters of their own when they are first imported
    for name in LOGGERS:
        caplog.set_level(logging.INFO, name)
    before = state()
    dissensus.load(train("seed=2").folder).predict(["a text"])
    assert state() == before
