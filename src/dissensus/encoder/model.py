"""The encoder: a Hugging Face model that reads packed batches."""

import hashlib
import inspect
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_MAPPING, AutoConfig, AutoModel

from dissensus.encoder import hub
from dissensus.encoder.layers import FAMILIES, run_layer
from dissensus.encoder.packing import Packed
from dissensus.encoder.states import TokenStates
from dissensus.encoder.tokens import ID, OFFSETS, SEGMENT, Tokenizer
from dissensus.errors import DissensusError

# What the library's configurations call each rate of dropout.
DROPOUT_NAMES = {
    "encoder.dropout": ("hidden_dropout_prob", "dropout", "mlp_dropout", "resid_pdrop"),
    "encoder.attention_dropout": (
        "attention_probs_dropout_prob",
        "attention_dropout",
        "attn_pdrop",
    ),
}
NO_DROPOUT = (0.0, 0.0)


class Encoder(nn.Module):
    """BERT, RoBERTa, XLM-R and DistilBERT run packed. Others use the library's padded pass."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.model = model
        self.tokenizer = Tokenizer(tokenizer)
        self._pretrained_tokenizer = tokenizer
        self.config = model.config
        self.width: int = self.config.hidden_size
        self.depth: int = self.config.num_hidden_layers
        self.packs = self.config.model_type in FAMILIES
        # RoBERTa's positions start after its padding index.
        padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
        self._first_position = 0 if padding is None else padding + 1
        self.window: int = self.config.max_position_embeddings - self._first_position
        self.dropout_rates = NO_DROPOUT  # after each sublayer, and on attention weights
        self.frozen_layers: int | None = None

    @staticmethod
    def check(name: str | Path, dropout_rates: tuple[float, float] = NO_DROPOUT) -> Any:
        """The encoder's configuration, or the reason that it cannot be used."""
        hub.check_available(str(name))
        config = hub.pretrained(AutoConfig, name)
        if config.is_encoder_decoder or not hasattr(config, "max_position_embeddings"):
            raise DissensusError(f'"{name}" is no BERT-like encoder. Choose another encoder.name.')
        for (key, names), rate in zip(DROPOUT_NAMES.items(), dropout_rates, strict=True):
            present = [attribute for attribute in names if hasattr(config, attribute)]
            if rate and not present:
                raise DissensusError(f'"{name}" has no such dropout as {key}. Use {key}=0.')
            config.update(dict.fromkeys(present, rate))
        return config

    @classmethod
    def load_saved(cls, folder: Path) -> "Encoder":
        if not folder.is_dir():  # or its path would be taken for a name on the Hub
            raise FileNotFoundError(f"{folder} is missing")
        return cls.load(folder, use_safetensors=True)

    @classmethod
    def load(
        cls, name: str | Path, dropout_rates: tuple[float, float] = NO_DROPOUT, **options: Any
    ) -> "Encoder":
        config = cls.check(name, dropout_rates)
        architecture: Any = MODEL_MAPPING[type(config)]
        if "add_pooling_layer" in inspect.signature(architecture).parameters:
            options["add_pooling_layer"] = False
        model = hub.pretrained_model(AutoModel, name, config=config, dtype=torch.float32, **options)
        encoder = cls(model, hub.pretrained_tokenizer(name))
        encoder.dropout_rates = dropout_rates
        return encoder

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self._pretrained_tokenizer.save_pretrained(folder)

    @property
    def layers(self) -> list[nn.Module]:
        stacks = (part for part in self.model.modules() if isinstance(part, nn.ModuleList))
        return list(next((stack for stack in stacks if len(stack) == self.depth), []))

    def freeze(self, layers: int) -> None:
        """Fix the embeddings and the lowest `layers` layers, which then run without dropout."""
        self.frozen_layers = layers
        for part in self._lower(layers):
            part.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> "Encoder":
        super().train(mode)
        if self.frozen_layers is not None:
            for part in self._lower(self.frozen_layers):
                part.eval()
        return self

    def forward(self, batch: Packed, stop: int | None = None, last: int = 1) -> Tensor:
        """The sum of the `last` layers below `stop`, shaped (tokens, width).

        A batch with states starts above the frozen layers, and any other at the embeddings.
        """
        last = min(last, self.depth)
        if not self.packs:
            inputs = self.inputs(batch.padded(batch.tokens))
            passed = self.model(
                **inputs, attention_mask=batch.mask.long(), output_hidden_states=True
            )
            return batch.unpadded(torch.stack(passed.hidden_states[-last:]).sum(dim=0))
        frozen = self.frozen_layers or 0
        if batch.states is not None:
            start, states = frozen, batch.states
        else:
            positions = batch.positions + self._first_position
            inputs = self.inputs(batch.tokens[None])
            embedded = self.model.embeddings(**inputs, position_ids=positions[None])
            start, states = 0, embedded[0]
        outputs = [states]
        family, heads = self.config.model_type, self.config.num_attention_heads
        for number, layer in list(enumerate(self.layers))[start:stop]:
            rates = self.dropout_rates if self.training and number >= frozen else NO_DROPOUT
            outputs.append(run_layer(layer, family, outputs[-1], batch, heads, *rates))
            outputs = outputs[-last:]
        return sum(outputs[1:], outputs[0])

    def token_states(self, batch: Packed, pooling: str, dropout: float = 0.0) -> TokenStates:
        values, tokens = batch.padded(self(batch)), batch.padded(batch.tokens)
        segments, offsets = tokens[..., SEGMENT], tokens[..., OFFSETS]
        return TokenStates(values, batch.mask, segments, offsets, pooling, dropout)

    def inputs(self, tokens: Tensor) -> dict[str, Tensor]:
        """The library's arguments for tokens shaped (texts, length, 4)."""
        inputs = {"input_ids": tokens[..., ID]}
        if self.tokenizer.marks_second_field and getattr(self.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = tokens[..., SEGMENT].clamp(max=1)
        return inputs

    def digest(self, stop: int | None = None) -> str:
        """Identifies the function that the layers below `stop` compute."""
        shape = ("model_type", "num_attention_heads", "hidden_act", "activation", "layer_norm_eps")
        digest = hashlib.sha256(repr([getattr(self.config, key, None) for key in shape]).encode())
        for part in [self.model] if stop is None else self._lower(stop):
            for weights in part.parameters():
                digest.update(weights.detach().cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def _lower(self, layers: int) -> list[nn.Module]:
        embeddings = getattr(self.model, "embeddings", None) or self.model.get_input_embeddings()
        return [embeddings, *self.layers[:layers]]
