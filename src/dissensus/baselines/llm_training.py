"""The Lightning module and data module that tune `model=llm`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningDataModule, LightningModule
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, DistributedSampler

from dissensus.data.corpus import Subset
from dissensus.data.inputs import Text
from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.encoder.packed.packing import Packed, by_length, pack
from dissensus.estimators.base import Job
from dissensus.estimators.settings import LoraSettings
from dissensus.training import optimisation
from dissensus.training.callbacks import SELECTION_SCORE
from dissensus.training.trainer import fit

Prompter = Callable[[Sequence[Text]], list[np.ndarray]]
Parts = list[tuple[Packed, Tensor]]  # a batch's prompts and labels, split at `trainer.pass_tokens`


def tune(scorer: nn.Module, prompts_of: Prompter, job: Job) -> int:
    """Train the adapters, keep the epoch with the least validation loss, and return that epoch."""
    module, data = LlmModule(scorer, job.settings), LlmDataModule(prompts_of, job)
    return fit(module, data, job, max_epochs=job.settings.llm.epochs)


class LlmDataModule(LightningDataModule):
    def __init__(self, prompts_of: Prompter, job: Job) -> None:
        super().__init__()
        self.prompts_of, self.job = prompts_of, job

    def train_dataloader(self) -> DataLoader:
        batches = self._batches(self.job.task.labelled(self.job.train))
        # This sampler shuffles by the seed and the epoch, so a resumed run has the same order.
        order = _LazySampler(batches, num_replicas=1, rank=0, seed=self.job.settings.seed)
        return DataLoader(batches, batch_size=None, sampler=order, collate_fn=list)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self._batches(self.job.validation), batch_size=None, collate_fn=list)

    def _batches(self, part: Subset) -> Any:
        task, settings = self.job.task, self.job.settings
        prompts, gold = self.prompts_of(task.texts(part)), torch.tensor(task.gold(part)).float()

        def groups(rows: Sequence[int], tokens: int) -> list[list[int]]:
            lengths = [len(prompts[row]) for row in rows]
            return [[rows[place] for place in group] for group in by_length(lengths, tokens)]

        limit = settings.trainer.pass_tokens or settings.llm.batch_tokens
        return [
            [(pack([prompts[row] for row in rows]), gold[rows]) for rows in groups(batch, limit)]
            for batch in groups(range(len(prompts)), settings.llm.batch_tokens)
        ]


class _LazySampler(DistributedSampler):
    def __iter__(self) -> Any:
        yield from super().__iter__()  # a resumed Trainer sets the epoch only after this call


class LlmModule(LightningModule):
    def __init__(self, scorer: nn.Module, settings: LoraSettings) -> None:
        super().__init__()
        self.scorer, self.settings = scorer.eval(), settings
        self.strict_loading = False  # a checkpoint holds only the adapters

    def forward(self, parts: Parts) -> Tensor:
        """Return the mean cross-entropy of a batch."""
        checkpointed = partial(optimisation.with_gradient_checkpointing, self.scorer)
        run = checkpointed if len(parts) > 1 and torch.is_grad_enabled() else self.scorer
        log_odds = torch.cat([run(prompts) for prompts, _ in parts])
        gold = torch.cat([labels for _, labels in parts])
        return functional.binary_cross_entropy_with_logits(log_odds, gold)

    def training_step(self, parts: Parts, batch_idx: int) -> Tensor:
        devices.release_periodically(self.device)
        return self(parts)

    def validation_step(self, parts: Parts, batch_idx: int) -> None:
        loss, size = self(parts), sum(len(labels) for _, labels in parts)
        if not math.isfinite(loss):
            raise Hardware.of(self.settings.trainer).diverged("llm.lr")
        self.log_dict({"validation/loss": loss, SELECTION_SCORE: -loss}, batch_size=size)

    def configure_optimizers(self) -> Any:
        adapters = optimisation.trainable_parameters(self)
        optimizer = torch.optim.AdamW(adapters, self.settings.llm.lr, fused=True)
        steps = int(self.trainer.estimated_stepping_batches)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: Any = None, gradient_clip_algorithm: Any = None
    ) -> None:
        limit = 1.0 if gradient_clip_val is None else gradient_clip_val
        optimisation.clip_gradients(self.trainer, optimizer, limit)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        adapters = {name for name, weights in self.named_parameters() if weights.requires_grad}
        checkpoint["state_dict"] = {name: checkpoint["state_dict"][name] for name in adapters}
