"""Heads that need no labels, because they make their own targets from the text."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoModelForMaskedLM
from transformers.modeling_outputs import BaseModelOutputWithPoolingAndCrossAttentions

from dissensus.encoder.model import Encoder
from dissensus.encoder.pretrained import hub
from dissensus.encoder.states import TokenStates
from dissensus.errors import DissensusError
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head

# BERT's rates (Devlin et al., 2019): of the predicted tokens, most are masked, some are replaced
# by a random token, and the rest are kept.
PREDICTED, MASKED, REPLACED = 0.15, 0.8, 0.1


class SelfSupervisedHead(Head):
    """A head that transforms its own copy of each batch. Implement `transform` and `text_losses`.

    It is used only in training, and is no part of the saved model.
    """

    def __init__(self, task: Task, encoder: Encoder) -> None:
        """`encoder` has a `width`, a `config`, and transformers' `pretrained_tokenizer`."""
        nn.Module.__init__(self)
        self.task = task

    @classmethod
    def check(cls, name: str, config: Any, tokenizer: Any) -> None:
        """Raise a `DissensusError` before training if the encoder does not suit this head."""

    def transform(self, ids: Tensor, is_text: Tensor) -> tuple[Tensor, Tensor]:
        """Return the token ids for the encoder to read, and the targets of `text_losses`.

        Both are shaped (texts, longest). `is_text` is false on special tokens and on padding.
        """
        raise NotImplementedError

    def text_losses(self, states: TokenStates, targets: Tensor) -> Tensor:
        """Return each text's loss, shaped (texts,), from the states of the transformed tokens."""
        raise NotImplementedError

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The network gives each text's loss as this head's only output."""
        return outputs[:, 0]

    def metrics(self, loss: float) -> dict[str, float]:
        """Return the figures to report beside the mean held-out loss. Lower is better."""
        return {}


class MaskedLanguageModelHead(SelfSupervisedHead):
    """Masked language modelling, with the encoder's pretrained head if its checkpoint has one."""

    def __init__(self, task: Task, encoder: Encoder) -> None:
        super().__init__(task, encoder)
        tokenizer, config = encoder.pretrained_tokenizer, encoder.config
        self.mask_id, self.vocabulary = tokenizer.mask_token_id, tokenizer.vocab_size
        self.model = hub.pretrained_model(
            AutoModelForMaskedLM, config.name_or_path, True, config=config, dtype=torch.float32
        )
        setattr(self.model, self.model.base_model_prefix, _PassThrough())
        if getattr(config, "tie_word_embeddings", False):
            self.model.get_output_embeddings().weight = encoder.model.get_input_embeddings().weight

    @classmethod
    def check(cls, name: str, config: Any, tokenizer: Any) -> None:
        if type(config) not in MODEL_FOR_MASKED_LM_MAPPING or tokenizer.mask_token_id is None:
            raise DissensusError(
                f'"{name}" is not a masked language model. Leave mlm out of aux, or choose an '
                "encoder.name such as FacebookAI/roberta-base."
            )

    def transform(self, ids: Tensor, is_text: Tensor) -> tuple[Tensor, Tensor]:
        """Choose at least one token of each text. The target of any other token is −1."""
        choice, action = torch.rand(2, *ids.shape, device=ids.device)
        choice = choice.masked_fill(~is_text, 1)
        is_predicted = is_text & (choice <= choice.amin(dim=1, keepdim=True).clamp(min=PREDICTED))
        changed = torch.where(
            action < MASKED, self.mask_id, torch.randint_like(ids, self.vocabulary)
        )
        is_changed = is_predicted & (action < MASKED + REPLACED)
        return torch.where(is_changed, changed, ids), ids.masked_fill(~is_predicted, -1)

    def text_losses(self, states: TokenStates, targets: Tensor) -> Tensor:
        is_predicted = targets >= 0
        logits = self.model(inputs_embeds=states.values[is_predicted][None]).logits[0]
        each = functional.cross_entropy(logits.float(), targets[is_predicted], reduction="none")
        by_token = each.new_zeros(targets.shape).masked_scatter(is_predicted, each)
        return by_token.sum(dim=1) / is_predicted.sum(dim=1).clamp(min=1)

    def metrics(self, loss: float) -> dict[str, float]:
        return {"perplexity": float(torch.tensor(loss).exp())}


class _PassThrough(nn.Module):
    """Stands in for a language model's encoder, so that only its head runs, on given states."""

    def forward(self, *_: Any, inputs_embeds: Any, **__: Any) -> Any:
        return BaseModelOutputWithPoolingAndCrossAttentions(last_hidden_state=inputs_embeds)
