"""`model=llm`: an instruction model tuned with LoRA to answer yes or no.

A text's score is the odds of the two answers as the next token, and the loss is the
cross-entropy of that choice. A base model from the Hub is saved by name and commit.
"""

import shutil
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM

from dissensus import progress
from dissensus.config.schema import LlmSettings
from dissensus.data.inputs import Text, joined
from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.encoder.packed.packing import Packed, by_length, pack
from dissensus.encoder.pretrained import hub
from dissensus.encoder.states import last_token
from dissensus.errors import DissensusError, require
from dissensus.estimators.base import Estimator, Job, Outputs
from dissensus.estimators.registry import imported
from dissensus.estimators.settings import LoraSettings
from dissensus.tasks.task import Task

ANSWERS = ("no", "yes")
PLACEHOLDER = "{text}"
# This precedes the chat template, which could otherwise put today's date in the prompt.
SAME_DAY = "{% macro strftime_now(format) %}1 January 2025{% endmacro %}"


class AnswerScorer(nn.Module):
    """A module that maps a prompt to the log-odds of "yes" against "no" as its next token."""

    direction: Tensor

    def __init__(self, network: Any, answers: Sequence[int]) -> None:
        super().__init__()
        self.network = network
        no, yes = network.get_output_embeddings().weight[answers].float()
        self.register_buffer("direction", yes - no)

    def forward(self, batch: Packed) -> Tensor:
        ids = batch.padded(batch.tokens)  # padding comes last, so a causal model never sees it
        states = self.network.base_model(input_ids=ids, use_cache=False).last_hidden_state
        with torch.autocast(ids.device.type, enabled=False):
            return last_token(states, batch.mask).float() @ self.direction


class Llm(Estimator):
    def __init__(self, task: Task, base: str, settings: LlmSettings, hardware: Hardware) -> None:
        _check_base(base)
        from peft import LoraConfig, inject_adapter_in_model

        self.task, self.base, self.settings, self.hardware = task, base, settings, hardware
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
        with warnings.catch_warnings(action="ignore"):  # peft warns if no module is excluded
            self.network: Any = inject_adapter_in_model(lora, network).to(hardware.device).eval()
        self.adapter = {n: p for n, p in self.network.named_parameters() if p.requires_grad}
        for weights in self.adapter.values():  # small updates would vanish in 16 bits
            weights.data = weights.data.float()
        self.opening, self.closing = self._frame()
        self.answers = [ids[0] for ids in self._ids(ANSWERS)]
        self.scorer = AnswerScorer(self.network, self.answers)
        self.best_epoch = 0

    @classmethod
    def check(cls, settings: LoraSettings) -> None:
        _check_base(str(settings.base))
        imported("training.trainer:check_arguments")(settings.trainer)

    @classmethod
    def fit(cls, job: Job) -> Self:
        from dissensus.baselines.llm_training import tune  # predicting does not import Lightning

        settings: LoraSettings = job.settings
        hardware = Hardware.of(settings.trainer)
        torch.manual_seed(settings.seed)
        model = cls(job.task, str(settings.base), settings.llm, hardware)
        progress.say(f"{settings.base} on {hardware}, with LoRA of rank {settings.llm.rank}")
        model.best_epoch = tune(model.scorer, lambda texts: model.prompts(texts)[0], job)
        model.scorer.to(hardware.device).eval()
        return model

    @torch.no_grad()
    def outputs(self, texts: Sequence[Text]) -> Outputs:
        (prompts, truncated), log_odds = self.prompts(texts), np.zeros((len(texts), 1))
        with progress.steps("Predicting", len(prompts)) as advance:
            for rows in by_length(list(map(len, prompts)), self.hardware.batch_tokens):
                batch = pack([prompts[row] for row in rows]).to(self.hardware.device)
                with self.hardware.computing():
                    log_odds[rows, 0] = self.scorer(batch).cpu().numpy()
                devices.release_periodically(self.hardware.device)
                advance(len(rows))
        return Outputs(log_odds, truncated)

    def _frame(self) -> list[list[int]]:
        """Return the prompt's tokens before the text, and those after it."""
        question = f'Is this text "{self.task.name}"?'
        if self.task.is_about_disagreement:
            question = "Will annotators disagree about this text?"
        elif self.task.column == "pcl":
            question = "Is this text patronizing or condescending?"
        prompt = f"{PLACEHOLDER}\n\n{question} Answer yes or no."
        if self.tokenizer.chat_template:
            turn = [{"role": "user", "content": prompt}]
            template = SAME_DAY + self.tokenizer.get_chat_template()
            prompt = self.tokenizer.apply_chat_template(
                turn, chat_template=template, tokenize=False, add_generation_prompt=True
            )
        return self.tokenizer(prompt.split(PLACEHOLDER, 1), add_special_tokens=False).input_ids

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Tokenise the texts. One that spells a special token is read as plain text."""
        options = {"add_special_tokens": False, "split_special_tokens": True}
        with hub.quiet():
            return self.tokenizer(list(texts), **options).input_ids

    def prompts(self, texts: Sequence[Text]) -> tuple[list[np.ndarray], int]:
        """Return each text's whole prompt as token ids, and how many texts were truncated."""
        whole, room = self._ids([joined(text) for text in texts]), self.settings.max_length
        prompts = [np.array([*self.opening, *ids[:room], *self.closing]) for ids in whole]
        return prompts, sum(len(ids) > room for ids in whole)

    def details(self) -> dict[str, Any]:
        return {"hardware": str(self.hardware), "best_epochs": [self.best_epoch]}

    def save(self, folder: Path) -> dict[str, Any]:
        adapter = {name: weights.detach().cpu() for name, weights in self.adapter.items()}
        save_file(adapter, folder / "adapter.safetensors")
        base = None
        if Path(self.base).is_dir():
            shutil.copytree(self.base, folder / "base")
        else:
            base = f"{hub.repository(self.base).name}@{hub.revision(self.base)}"
        return {"base": base, "settings": self.settings.model_dump(), **self.hardware.stored}

    @classmethod
    def load(cls, folder: Path, task: Task, state: dict[str, Any]) -> Self:
        base, settings = state["base"] or str(folder / "base"), LlmSettings(**state["settings"])
        model = cls(task, base, settings, Hardware.for_saved(state))
        adapter = load_file(folder / "adapter.safetensors")
        model.network.load_state_dict({name: adapter[name] for name in model.adapter}, strict=False)
        return model


def _check_base(name: str) -> None:
    require("peft", "llm", "model=llm")
    config = hub.pretrained_config(name)
    ends = ("CausalLM", "LMHeadModel", "ConditionalGeneration")  # the last may also see images
    generates = any(kind.endswith(ends) for kind in config.architectures or ())
    is_causal = type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and not config.is_encoder_decoder
    if not (generates and is_causal):
        raise DissensusError(
            f'"{name}" does not generate text. Give encoder.name an instruction model, '
            "such as HuggingFaceTB/SmolLM2-135M-Instruct."
        )
