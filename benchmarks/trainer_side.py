"""python -m benchmarks.trainer_side KEY=VALUE...: transformers' Trainer on PCL subtask 1.

It reads our settings, so it gets the same encoder, splits, length limit, batch size, frozen
layers, dropout, schedule and precision. It groups by length, keeps the epoch with the best
average precision on validation, and decides by our threshold rule.
"""

import json
import sys
import tempfile
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.metrics import average_precision_score, f1_score
from torch.utils.data import DataLoader
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
    logging,
    set_seed,
)

from benchmarks.clock import Clock
from benchmarks.inputs import load_settings
from dissensus.config.schema import EncoderSettings
from dissensus.data.corpora import read_corpus
from dissensus.data.corpus import Subset, dataset
from dissensus.data.inputs import joined
from dissensus.data.splits import own_split
from dissensus.tasks.scoring.calibration import fit_decisions


class Peer:
    def __init__(self, overrides: Sequence[str], scratch: str) -> None:
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.settings = settings = load_settings(overrides)
        self.split, training = own_split(read_corpus(settings.data)), settings.training
        self.tokenizer = AutoTokenizer.from_pretrained(settings.encoder.name)
        self.validated: list[tuple[float, np.ndarray, np.ndarray]] = []
        set_seed(settings.seed)
        arguments = TrainingArguments(
            scratch,
            seed=settings.seed,
            num_train_epochs=settings.trainer.max_epochs or training.epochs_of(settings.plan()[0]),
            learning_rate=training.encoder_lr,
            warmup_steps=training.warmup,
            weight_decay=training.weight_decay,
            max_grad_norm=training.clip,
            per_device_train_batch_size=training.batch_size,
            per_device_eval_batch_size=training.batch_size,
            train_sampling_strategy="group_by_length",
            use_cpu=settings.trainer.accelerator == "cpu",
            bf16=settings.trainer.precision == "bf16-mixed",
            fp16=settings.trainer.precision == "16-mixed",
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            load_best_model_at_end=True,
            metric_for_best_model="average_precision",
            disable_tqdm=True,
            report_to="none",
        )
        self.trainer = Trainer(
            _classifier(settings.encoder),
            arguments,
            DataCollatorWithPadding(self.tokenizer),
            self._encoded(self.split.train),
            self._encoded(self.split.validation),
            compute_metrics=self._validate,
        )

    def decisions(self) -> dict[str, Any]:
        """Of the trained model: its F1 on validation, and its answer to each evaluated item."""
        _, log_odds, gold = max(self.validated, key=lambda epoch: epoch[0])
        fitted = fit_decisions(log_odds[:, None], gold[:, None], "f1")

        def decided(values: np.ndarray) -> list[int]:
            return (expit(fitted.scaled(values)) > np.array(fitted.threshold)).astype(int).tolist()

        items = self._encoded(self.split.evaluation)
        order = np.argsort([len(ids) for ids in items["input_ids"]], kind="stable")
        self.trainer.args.train_sampling_strategy = "sequential"  # or it shuffles the answers
        self.trainer.compute_metrics = None
        logits: Any = self.trainer.predict(items.select(order)).predictions
        return {
            "validation": f1_score(gold, decided(log_odds), zero_division=0),
            "gold": self.split.evaluation.column("pcl"),
            "predicted": decided(_log_odds(logits)[np.argsort(order)]),
        }

    def _encoded(self, part: Subset) -> Any:
        texts, limit = list(map(joined, part.texts())), self.settings.encoder.max_length
        encoded = self.tokenizer(texts, truncation=True, max_length=limit)
        return dataset({**encoded, "label": part.column("pcl")})

    def _validate(self, outputs: Any) -> dict[str, float]:
        log_odds, gold = _log_odds(outputs.predictions), outputs.label_ids
        self.validated.append((average_precision_score(gold, log_odds), log_odds, gold))
        return {"average_precision": self.validated[-1][0]}


def _log_odds(logits: np.ndarray) -> np.ndarray:
    return (logits[:, 1] - logits[:, 0]).astype(float)


def _classifier(settings: EncoderSettings) -> Any:
    """For the BERT and RoBERTa families."""
    config = AutoConfig.from_pretrained(str(settings.name), num_labels=2)
    config.hidden_dropout_prob = settings.dropout
    config.attention_probs_dropout_prob = settings.attention_dropout
    config.num_hidden_layers = settings.layers or config.num_hidden_layers
    model = AutoModelForSequenceClassification.from_pretrained(settings.name, config=config)
    frozen = settings.layers_to_freeze(config.num_hidden_layers)
    model.base_model.encoder.layer[:frozen].requires_grad_(False)
    model.base_model.embeddings.requires_grad_(settings.train_embeddings and not frozen)
    return model


def take_steps(clock: Clock, overrides: Sequence[str], scratch: str) -> None:
    trainer: Any = Peer(overrides, scratch).trainer
    batches = list(trainer.get_train_dataloader())
    places = clock.choose([int(batch["attention_mask"].sum()) for batch in batches])
    chosen: Any = [batches[place] for place in places]
    trainer.get_train_dataloader = lambda: DataLoader(chosen, batch_size=None)
    clock.start()
    trainer.train()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        peer = Peer(sys.argv[1:], folder)
        peer.trainer.train()
        print("\n" + json.dumps(peer.decisions()))
