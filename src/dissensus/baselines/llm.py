"""`model=llm`: an instruction model tuned with LoRA to answer yes or no.

A text's score is the odds of the two answers as the next token, and the loss is the
cross-entropy of that choice. A base model from the Hub is saved by name and commit.
"""

import shutil
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.amp import GradScaler
from torch.nn import functional
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM

from dissensus import progress
from dissensus.config.schema import LlmSettings
from dissensus.data.inputs import Text, joined
from dissensus.encoder.devices import Hardware
from dissensus.encoder.packed.packing import by_length, pack, sent
from dissensus.encoder.pretrained import hub
from dissensus.errors import DissensusError, require
from dissensus.estimators.base import Estimator, Job, Outputs
from dissensus.estimators.settings import LoraSettings
from dissensus.files import replacing
from dissensus.tasks.task import Task
from dissensus.training.checkpoints import can_resume

ANSWERS = ("no", "yes")
QUESTIONS = {  # by the task's column
    "pcl": "Is this text patronizing or condescending?",
    "annotators_differ": "Will annotators disagree about this text?",
    "disagreement": "Will annotators disagree about this text?",
}
PLACEHOLDER = "{text}"
# Put before a chat template, which may tell the model today's date.
SAME_DAY = "{% macro strftime_now(format) %}1 January 2025{% endmacro %}"


class Llm(Estimator):
    def __init__(self, task: Task, base: str, settings: LlmSettings, hardware: Hardware) -> None:
        require("peft", "llm", "model=llm")
        from peft import LoraConfig, inject_adapter_in_model

        self.task, self.base, self.settings, self.hardware = task, base, settings, hardware
        _check_base(base)
        self.tokenizer = hub.pretrained_tokenizer(base)
        network = hub.pretrained_model(
            AutoModelForCausalLM, base, dtype=hardware.dtype, use_safetensors=True
        )
        lora = LoraConfig(
            r=settings.rank,
            lora_alpha=2 * settings.rank,
            target_modules="all-linear",
            exclude_modules=r".*(vision|visual|audio|multi_modal).*",
        )
        self.network: Any = inject_adapter_in_model(lora, network).to(hardware.device).eval()
        self.adapter = {n: p for n, p in self.network.named_parameters() if p.requires_grad}
        for weights in self.adapter.values():  # small updates would vanish in 16 bits
            weights.data = weights.data.float()
        self.opening, self.closing = self._frame()
        self.answers = [ids[0] for ids in self._ids(ANSWERS)]
        no, yes = network.get_output_embeddings().weight[self.answers].float()
        self.direction = yes - no  # from a last state to the log-odds
        self.best_epoch = 0

    @classmethod
    def check(cls, settings: LoraSettings) -> None:
        require("peft", "llm", "model=llm")
        _check_base(str(settings.base))

    @classmethod
    def fit(cls, job: Job) -> Self:
        settings: LoraSettings = job.settings
        hardware = Hardware.of(settings.trainer)
        torch.manual_seed(settings.seed)
        model = cls(job.task, str(settings.base), settings.llm, hardware)
        progress.say(f"{settings.base} on {hardware}, with LoRA of rank {settings.llm.rank}")
        model.validation_outputs = Outputs(model._tune(job))
        return model

    def _tune(self, job: Job) -> np.ndarray:
        """Keep the epoch with the least validation loss, and return its validation log-odds."""
        task, train = self.task, self.task.labelled(job.train)
        (prompts, _), gold = self.prompts(task.texts(train)), torch.tensor(task.gold(train)).float()
        held, held_gold = task.texts(job.validation), np.c_[task.gold(job.validation)]
        batches = list(by_length([len(ids) for ids in prompts], self.settings.batch_tokens))
        epochs = self.settings.epochs
        optimizer = torch.optim.AdamW(self.adapter.values(), self.settings.lr, fused=True)
        needs_scaling = self.hardware.dtype == torch.float16  # or small gradients round to zero
        scaler = GradScaler(self.hardware.device.type, enabled=needs_scaling)
        checkpoint = job.checkpoints.with_suffix(".ckpt")
        state: dict[str, Any] = {"epoch": 0, "best_loss": np.inf}
        if can_resume(checkpoint):
            state = torch.load(checkpoint, map_location="cpu", weights_only=True)
            self.network.load_state_dict(state["adapter"], strict=False)
            optimizer.load_state_dict(state["optimizer"])
            scaler.load_state_dict(state.get("scaler") or scaler.state_dict())
        for epoch in range(state["epoch"], epochs):
            order = np.random.default_rng([job.settings.seed, epoch]).permutation(len(batches))
            with progress.steps(f"Epoch {epoch + 1} of {epochs}", len(batches)) as advance:
                for step, batch in enumerate(order, start=epoch * len(batches)):
                    left = 1 - step / (epochs * len(batches))
                    optimizer.param_groups[0]["lr"] = self.settings.lr * left
                    rows = batches[batch]
                    self._step([prompts[row] for row in rows], gold[rows], optimizer, scaler)
                    advance(1)
            log_odds = self.outputs(held).values
            loss = float((np.logaddexp(0, log_odds) - held_gold * log_odds).mean())
            if not np.isfinite(loss):
                raise self.hardware.diverged("llm.lr")
            progress.say(f"Epoch {epoch + 1} of {epochs}: validation loss {loss:.3f}")
            job.log({"validation/loss": loss}, 1, epoch + 1, (epoch + 1) * len(batches))
            state |= {"epoch": epoch + 1, "adapter": self._weights(), "scaler": scaler.state_dict()}
            if loss <= state["best_loss"]:
                best = state["epoch"], state["adapter"], torch.from_numpy(log_odds)
                state |= {"best_loss": loss, "best": best}
            saved = BytesIO()  # torch would not say that the disk is full
            torch.save({**state, "optimizer": optimizer.state_dict()}, saved)
            with replacing(checkpoint) as scratch:
                scratch.write_bytes(saved.getbuffer())
        self.best_epoch, adapter, best_log_odds = state["best"]
        self.network.load_state_dict(adapter, strict=False)
        return best_log_odds.numpy()

    def _step(
        self, prompts: list[np.ndarray], gold: Tensor, optimizer: Any, scaler: GradScaler
    ) -> None:
        limit = self.hardware.pass_tokens or self.settings.batch_tokens
        for rows in by_length(list(map(len, prompts)), limit):
            log_odds = self._forward([prompts[row] for row in rows])
            labels = sent(gold[rows], log_odds.device)
            loss = functional.binary_cross_entropy_with_logits(log_odds, labels)
            scaler.scale(loss * len(rows) / len(prompts)).backward()
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(self.adapter.values(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()

    def _forward(self, prompts: Sequence[np.ndarray]) -> Tensor:
        """Only the two answers' logits are computed, not the whole vocabulary's."""
        batch = pack(prompts).to(self.hardware.device)
        with self.hardware.computing():  # padding comes last, so a causal model never sees it
            passed = self.network.base_model(input_ids=batch.padded(batch.tokens), use_cache=False)
        last = batch.unpadded(passed.last_hidden_state)[batch.mask.sum(dim=1).cumsum(dim=0) - 1]
        return last.float() @ self.direction

    @torch.no_grad()
    def outputs(self, texts: Sequence[Text]) -> Outputs:
        (prompts, truncated), log_odds = self.prompts(texts), np.zeros((len(texts), 1))
        with progress.steps("Predicting", len(prompts)) as advance:
            for rows in by_length(list(map(len, prompts)), self.hardware.batch_tokens):
                log_odds[rows, 0] = self._forward([prompts[row] for row in rows]).cpu().numpy()
                advance(len(rows))
        return Outputs(log_odds, truncated)

    def _frame(self) -> list[list[int]]:
        """The prompt's tokens before the text, and after it."""
        question = QUESTIONS.get(self.task.column, f'Is this text "{self.task.name}"?')
        prompt = f"{PLACEHOLDER}\n\n{question} Answer yes or no."
        if self.tokenizer.chat_template:
            turn = [{"role": "user", "content": prompt}]
            template = SAME_DAY + self.tokenizer.get_chat_template()
            prompt = self.tokenizer.apply_chat_template(
                turn, chat_template=template, tokenize=False, add_generation_prompt=True
            )
        return self.tokenizer(prompt.split(PLACEHOLDER, 1), add_special_tokens=False).input_ids

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        """A text that spells a special token stays text."""
        options = {"add_special_tokens": False, "split_special_tokens": True}
        return self.tokenizer(list(texts), **options).input_ids

    def prompts(self, texts: Sequence[Text]) -> tuple[list[np.ndarray], int]:
        """Each text's ids inside the frame, and how many texts were cut."""
        whole, room = self._ids([joined(text) for text in texts]), self.settings.max_length
        prompts = [np.array([*self.opening, *ids[:room], *self.closing]) for ids in whole]
        return prompts, sum(len(ids) > room for ids in whole)

    def _weights(self) -> dict[str, Tensor]:
        return {name: weights.detach().cpu().clone() for name, weights in self.adapter.items()}

    def details(self) -> dict[str, Any]:
        return {
            "hardware": str(self.hardware),
            "best_epochs": [self.best_epoch],
        }

    def save(self, folder: Path) -> dict[str, Any]:
        save_file(self._weights(), folder / "adapter.safetensors")
        if local := Path(self.base).is_dir():
            shutil.copytree(self.base, folder / "base")
        return {
            "base": None
            if local
            else f"{hub.repository(self.base).name}@{hub.revision(self.base)}",
            "settings": self.settings.model_dump(),
            **self.hardware.stored,
        }

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        hardware = Hardware.for_saved(state)
        model = cls(
            task, state["base"] or str(folder / "base"), LlmSettings(**state["settings"]), hardware
        )
        adapter = load_file(folder / "adapter.safetensors")
        model.network.load_state_dict({name: adapter[name] for name in model.adapter}, strict=False)
        return model


def _check_base(name: str) -> None:
    config = hub.pretrained_config(name)
    ends = ("CausalLM", "LMHeadModel", "ConditionalGeneration")  # the last may also see images
    generates = any(kind.endswith(ends) for kind in config.architectures or ())
    if (
        not generates
        or config.is_encoder_decoder
        or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING
    ):
        raise DissensusError(
            f'"{name}" does not generate text. Give encoder.name an instruction model, '
            "such as HuggingFaceTB/SmolLM2-135M-Instruct."
        )
