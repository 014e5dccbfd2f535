"""python -m benchmarks.trainer_side PCL STEPS [best [bf16]]: Trainer on PCL subtask 1.

It is set up as its documentation does for text classification, with our encoder, split,
length limit and batch size. `best` adds length grouping.
With 0 steps it trains for 3 epochs and gives its F1.
"""

import json
import sys
import tempfile
from typing import Any

import torch
from sklearn.metrics import f1_score
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
)

from benchmarks.clock import WARM_UP, StepClock
from dissensus.config.composition import load_settings
from dissensus.data.corpus import Part, dataset
from dissensus.data.inputs import joined
from dissensus.data.readers import read_corpus
from dissensus.data.splits import own_split

EPOCHS = 3


class CountingTrainer(Trainer):
    tokens: list[int]

    def training_step(self, model: Any, inputs: Any, *more: Any, **options: Any) -> Any:
        self.tokens.append(int(inputs["attention_mask"].sum()))
        return super().training_step(model, inputs, *more, **options)


def main(pcl: str, steps: int, bf16: bool, grouped: bool, scratch: str) -> None:
    settings = load_settings([f"data.path={pcl}"])
    name, split = settings.encoder.defaults["en"], own_split(read_corpus(settings.data))
    tokenizer = AutoTokenizer.from_pretrained(name)

    def encoded(part: Part) -> Any:
        texts, limit = list(map(joined, part.texts())), settings.encoder.max_length
        found = tokenizer(texts, truncation=True, max_length=limit)
        return dataset({**found, "label": part.column("pcl")})

    train = encoded(split.train)
    trainer = CountingTrainer(
        AutoModelForSequenceClassification.from_pretrained(name, num_labels=2),
        TrainingArguments(
            scratch,
            learning_rate=2e-5,
            weight_decay=0.01,
            per_device_train_batch_size=settings.training.batch_size,
            per_device_eval_batch_size=settings.training.batch_size,
            num_train_epochs=EPOCHS,
            max_steps=WARM_UP + steps if steps else -1,
            save_strategy="no",
            use_cpu=not torch.cuda.is_available(),
            bf16=bf16,
            train_sampling_strategy="group_by_length" if grouped else "random",
        ),
        DataCollatorWithPadding(tokenizer),
        train,
    )
    trainer.tokens, clock = [], StepClock()
    trainer.train()
    report = {
        "rate": clock.tokens_a_second(trainer.tokens),
        "epoch_tokens": sum(map(len, train["input_ids"])),
    }
    if not steps:
        found: Any = trainer.predict(encoded(split.evaluation))
        report["f1"] = f1_score(found.label_ids, found.predictions.argmax(axis=1))
    print("\n" + json.dumps(report))


if __name__ == "__main__":
    best, precision = sys.argv[3:4] == ["best"], sys.argv[4:]
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], int(sys.argv[2]), precision == ["bf16"], best, folder)
