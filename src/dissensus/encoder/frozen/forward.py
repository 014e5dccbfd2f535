"""The forward pass behind `FrozenEncoder`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import one_hot
from transformers import AutoModel, AutoModelForSequenceClassification

from dissensus.data.inputs import Text
from dissensus.encoder.devices import Hardware
from dissensus.encoder.frozen.layers import summed_states
from dissensus.encoder.model import Encoder
from dissensus.encoder.packed.packing import by_length, pack
from dissensus.encoder.pretrained import hub
from dissensus.encoder.pretrained.description import fast_tokenizer
from dissensus.encoder.tokens import ID, SEGMENT

CHUNK = 4096  # texts tokenised at a time


class FrozenPass:
    def __init__(self, name: str, hardware: Hardware, layers: int | None, is_saved: bool) -> None:
        config, self.hardware, self.layers = Encoder.check(name), hardware, layers
        classes = (not layers and config.architectures) or ()
        has_classifier = any(each.endswith("ForSequenceClassification") for each in classes)
        self.labels: int = config.num_labels if has_classifier else 0
        if layers:
            self.model = Encoder.load(name, layers=min(layers, config.num_hidden_layers)).model
        else:
            loader = AutoModelForSequenceClassification if self.labels else AutoModel
            options = {"use_safetensors": True} if is_saved else {}
            self.model = hub.pretrained_model(loader, name, dtype=torch.float32, **options)
        self.encoder = Encoder(self.model, fast_tokenizer(name))
        self.model.to(hardware.device).eval()

    def rows(self, texts: Sequence[Text], max_length: int) -> Iterator[tuple[Text, np.ndarray]]:
        """A row holds the number of logits, whether the text was cut, the logits and the states."""
        limit = min(max_length, self.encoder.window)
        for start in range(0, len(texts), CHUNK):
            chunk = texts[start : start + CHUNK]
            tokens, is_cut = zip(*self.encoder.tokenizer.each_cut(chunk, limit), strict=True)
            for places in by_length(list(map(len, tokens)), self.hardware.batch_tokens):
                computed = self._compute([tokens[place] for place in places], len(chunk[0]))
                for place, row in zip(places, self.hardware.finite(computed), strict=True):
                    yield chunk[place], np.insert(row, 0, [self.labels, is_cut[place]])

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)

    @torch.no_grad()
    def _compute(self, texts: Sequence[np.ndarray], fields: int) -> np.ndarray:
        batch = pack(texts).to(self.hardware.device)
        tokens = batch.padded(batch.tokens)
        with self.hardware.computing():
            if self.labels:
                tokens[..., ID].masked_fill_(~batch.mask, self.model.config.pad_token_id or 0)
                passed = self.encoder.run(tokens, batch.mask)
                read = torch.cat([passed.logits, passed.hidden_states[-1][:, 0]], dim=1)
                return read.float().numpy(force=True)
            top = self.encoder.depth
            layers = range(top + 1) if self.layers else [top]
            states = batch.padded(summed_states(self.encoder, batch, layers))
        in_field = one_hot(tokens[..., SEGMENT], fields) * batch.mask[..., None]
        shares = in_field / in_field.sum(dim=1, keepdim=True).clamp(min=1)
        return (shares.mT @ states).flatten(1).numpy(force=True)
