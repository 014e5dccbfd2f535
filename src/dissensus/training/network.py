"""The network: one shared encoder, optional attention pooling, and a head for each task."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dissensus.encoder import devices
from dissensus.encoder.devices import Hardware
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.packed.packing import Packed, by_length, pack, sent
from dissensus.encoder.projected import ProjectedEncoder
from dissensus.encoder.states import Encoded, TokenStates
from dissensus.encoder.tokens import ID, OFFSETS, SEGMENT
from dissensus.estimators.registry import HEADS, imported
from dissensus.progress import Advance
from dissensus.tasks.registry import not_registered
from dissensus.tasks.task import Task
from dissensus.training.heads.base import Head
from dissensus.training.heads.self_supervised import SelfSupervisedHead
from dissensus.training.pooling import GatedPooling

SharedEncoder = FineTunedEncoder | ProjectedEncoder


class Network(nn.Module):
    def __init__(
        self,
        encoder: SharedEncoder,
        tasks: Iterable[Task],
        pooling: str,
        gates: int = 1,
        head_dropout: float = 0.0,
    ) -> None:
        """The main head's task comes first. `gates` applies only if `pooling` is "gate"."""
        super().__init__()
        self.encoder, self.pooling, self.head_dropout = encoder, pooling, head_dropout
        self.gates = GatedPooling(encoder.width, gates) if pooling == "gate" else None
        self.heads = {task.name: self._new_head(task) for task in tasks}
        for head in self.heads.values():
            head.tie(self.heads)
        # A list, because users name the heads, and a ModuleDict refuses names such as "type".
        self.head_modules = nn.ModuleList(self.heads.values())

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def main(self) -> Head:
        return next(iter(self.heads.values()))

    @property
    def text_heads(self) -> list[Head]:
        """The main head, followed by the auxiliary heads that are not token classifiers."""
        main, *auxiliary = self.heads.values()
        return [main, *(head for head in auxiliary if not head.task.tags_tokens)]

    def keep_heads(self, names: Iterable[str]) -> None:
        self.heads = {name: self.heads[name] for name in names}
        self.head_modules = nn.ModuleList(self.heads.values())

    def forward(
        self, batch: Packed, heads: Iterable[str], train_encoder: bool = True
    ) -> dict[str, Tensor]:
        """Return those heads' outputs. A self-supervised head's output is each text's loss."""
        tokens, outputs, supervised = batch.padded(batch.tokens), {}, []
        with_gradients = torch.is_grad_enabled() and train_encoder
        for name in heads:
            if not isinstance(head := self.heads[name], SelfSupervisedHead):
                supervised.append(name)
                continue
            changed, is_text = tokens.clone(), batch.mask & (tokens[..., OFFSETS][..., 1] > 0)
            changed[..., ID], targets = head.transform(tokens[..., ID], is_text)
            with torch.set_grad_enabled(with_gradients):
                encoded = self.encoder.encode(changed, mask=batch.mask)
            states = self._states(encoded, tokens, batch.mask)
            outputs[name] = head.text_losses(states, targets)[:, None]
        if supervised:
            with torch.set_grad_enabled(with_gradients):
                encoded = self.encoder(batch)
            outputs |= self._head_outputs(self._states(encoded, tokens, batch.mask), supervised)
        return outputs

    def unpadded(self, tokens: Tensor, heads: Iterable[str], **inputs: Any) -> dict[str, Tensor]:
        """Run on (texts, length, 4) with no padding and no cache, for tracing and attribution."""
        states = self._states(self.encoder.encode(tokens, **inputs), tokens, tokens[..., ID] >= 0)
        return self._head_outputs(states, heads)

    @torch.no_grad()
    def predict(
        self,
        texts: Sequence[np.ndarray],
        heads: Sequence[str],
        hardware: Hardware,
        advance: Advance = lambda amount: None,
    ) -> dict[str, Tensor]:
        """Return the heads' outputs on the CPU. A tagger's are padded to the longest text."""
        longest, device = max(map(len, texts), default=0), self.device
        outputs = {
            name: torch.zeros(len(texts), *self.heads[name].shape(longest), device=device)
            for name in heads
        }
        for rows in by_length(list(map(len, texts)), hardware.batch_tokens):
            batch = pack([texts[row] for row in rows]).to(device)
            with hardware.computing():
                computed = self(batch, heads)
            for name, values in computed.items():
                outputs[name][sent(torch.tensor(rows), device), : values.shape[1]] = values
            advance(len(batch.positions))
            devices.release_periodically(device)
        return {name: values.cpu() for name, values in outputs.items()}

    def _new_head(self, task: Task) -> Head:
        head = head_class(task)
        if issubclass(head, SelfSupervisedHead):
            return head(task, self.encoder.pretrained)
        if self.gates and _uses_default_pooling(head) and not task.tags_tokens:
            return head(task, self.gates.features)
        return head(task, self.encoder.width)

    def _states(self, encoded: Encoded, tokens: Tensor, mask: Tensor) -> TokenStates:
        places = tokens[..., SEGMENT], tokens[..., OFFSETS]
        dropout = self.head_dropout if self.training else 0.0
        return TokenStates(encoded.values, mask, *places, self.pooling, dropout, encoded.pooled)

    def _head_outputs(self, states: TokenStates, heads: Iterable[str]) -> dict[str, Tensor]:
        """Run the pooling and the heads, always in float32."""
        with torch.autocast(states.values.device.type, enabled=False):
            states.values = states.values.float()
            states.gated = self.gates(states) if self.gates else None
            return {name: self.heads[name](states) for name in heads}


def head_class(task: Task) -> type[Head]:
    name = task.module or task.kind
    if name not in HEADS:
        raise not_registered("head", name)
    return imported(HEADS[name])


def head_for(task: Task, width: int) -> Head:
    return head_class(task)(task, width)


def _uses_default_pooling(head: type[Head]) -> bool:
    """Return whether a head reads only `Head.pool`. A user's `forward` may read any token."""
    return head.pool is Head.pool and head.forward.__module__.startswith("dissensus.")
