"""What a pretrained model says of a text, with no training. It is computed once, and cached."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch.nn.functional import one_hot
from transformers import AutoModel, AutoModelForSequenceClassification

from dissensus import progress
from dissensus.data.inputs import Text
from dissensus.encoder import hub
from dissensus.encoder.cache import ArrayCache, content_key
from dissensus.encoder.devices import Hardware
from dissensus.encoder.model import Encoder
from dissensus.encoder.packing import by_length, pack
from dissensus.encoder.snapshots import snapshot
from dissensus.encoder.tokens import ID, SEGMENT, Tokenizer

BATCH_TOKENS = 512
RESERVED_POSITIONS = 2  # RoBERTa's start after its padding index


class Lent(NamedTuple):
    logits: np.ndarray  # (texts, labels) of its own classifier; without one, (texts, 0)
    states: np.ndarray  # what that classifier reads; without one, each field's mean state
    truncated: int


class Lender:
    """A model that stays as it was published, with its classifier if it has one."""

    def __init__(self, name: str, max_length: int, hardware: Hardware, **options: Any) -> None:
        self.name, self.hardware, self._options = name, hardware, options
        self.config, self.revision = Encoder.check(name), hub.revision(name)
        self._pretrained_tokenizer = Encoder.load_tokenizer(name)
        self.tokenizer = Tokenizer(self._pretrained_tokenizer.backend_tokenizer.to_str())
        window = self.config.max_position_embeddings - RESERVED_POSITIONS
        self.max_length = min(max_length, window) if window > 0 else max_length
        classes = self.config.architectures or ()
        has_classifier = any(each.endswith("ForSequenceClassification") for each in classes)
        self.labels: int = self.config.num_labels if has_classifier else 0

    @cached_property
    def model(self) -> Any:
        """Loaded only once the cache lacks a text."""
        loader = AutoModelForSequenceClassification if self.labels else AutoModel
        model = hub.pretrained_model(loader, self.name, dtype=torch.float32, **self._options)
        return model.to(self.hardware.device)

    def __call__(self, texts: Sequence[Text], cache: ArrayCache | None = None) -> Lent:
        tokens, truncated = self.tokenizer.cut(texts, self.max_length)
        rows: list[Any] = [cache and cache.get(self._key(each)) for each in tokens]
        missing = [number for number, row in enumerate(rows) if row is None]
        lengths = [len(tokens[number]) for number in missing]
        with progress.steps("Encoding", sum(lengths)) as advance:
            for places in by_length(lengths, BATCH_TOKENS):
                numbers = [missing[place] for place in places]
                computed = self._compute([tokens[number] for number in numbers], len(texts[0]))
                for number, row in zip(numbers, computed, strict=True):
                    rows[number] = row
                    if cache:
                        cache.put(self._key(tokens[number]), row)
                advance(sum(lengths[place] for place in places))
        logits, states = np.hsplit(np.array(rows, dtype=float), [self.labels])
        return Lent(logits, states, truncated)

    def save(self, folder: Path) -> dict[str, Any]:
        """A model that the Hub has as safetensors is only named, since it has not changed."""
        is_named = bool(self.revision) and hub.has_file(self.name, "model.safetensors")
        if not is_named:
            self.model.save_pretrained(folder)
            self._pretrained_tokenizer.save_pretrained(folder)
        return {
            "name": self.name if is_named else None,
            "revision": self.revision,
            "max_length": self.max_length,
            "bf16": self.hardware.bf16,
        }

    @classmethod
    def load(cls, folder: Path, stored: dict[str, Any]) -> Self:
        name, revision = stored["name"], stored["revision"]
        if name is None:
            (folder / hub.CONFIG).stat()  # or a missing folder would be taken for a name on the Hub
            name = str(folder)
        elif hub.revision(name) != revision:
            name = str(snapshot(name, revision))
        hardware = Hardware.for_saved(stored["bf16"])
        return cls(name, stored["max_length"], hardware, use_safetensors=True)

    @cached_property
    def _identity(self) -> bytes:
        return f"lent {hub.identity(self.name)} {self.revision} {self.hardware}".encode()

    def _key(self, tokens: np.ndarray) -> str:
        return content_key(self._identity, tokens[:, [ID, SEGMENT]].tobytes())

    @torch.no_grad()
    def _compute(self, texts: Sequence[np.ndarray], fields: int) -> np.ndarray:
        batch = pack(texts).to(self.hardware.device)
        tokens = batch.padded(batch.tokens)
        ids = tokens[..., ID].masked_fill(~batch.mask, self.config.pad_token_id or 0)
        inputs = {"input_ids": ids, "attention_mask": batch.mask.long()}
        if self.tokenizer.marks_second_field and getattr(self.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = tokens[..., SEGMENT].clamp(max=1)
        with self.hardware.autocast():
            passed = self.model(**inputs, output_hidden_states=True)
        states = passed.hidden_states[-1].float()
        if self.labels:
            return torch.cat([passed.logits.float(), states[:, 0]], dim=1).numpy(force=True)
        in_field = one_hot(tokens[..., SEGMENT], fields) * batch.mask[..., None]
        shares = in_field / in_field.sum(dim=1, keepdim=True).clamp(min=1)
        return (shares.mT @ states).flatten(1).numpy(force=True)
