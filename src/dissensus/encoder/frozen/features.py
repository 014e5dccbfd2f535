"""A frozen model's features of whole texts, which are computed once and cached.

torch is imported, and the model loaded, only if some text is new.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from dissensus import progress
from dissensus.config.schema import TrainerSettings
from dissensus.data.inputs import Text
from dissensus.encoder.frozen.cache import ArrayCache, content_key
from dissensus.encoder.pretrained import hub

if TYPE_CHECKING:
    from dissensus.encoder.frozen.forward import FrozenPass


class FrozenFeatures(NamedTuple):
    logits: np.ndarray  # (texts, labels) of its own classifier; without one, (texts, 0)
    states: np.ndarray  # what that classifier reads; without one, each field's mean state
    truncated: int


@dataclass
class FrozenEncoder:
    """A pretrained model that is never trained, with its classifier if it has one."""

    name: str
    max_length: int
    place: TrainerSettings  # its device, and a precision other than `auto`
    layers: int | None = None  # read the sum of the embeddings and that many lowest layers instead
    is_saved: bool = False  # by a run, so that only safetensors may be read

    def __call__(self, texts: Sequence[Text], cache: ArrayCache | None = None) -> FrozenFeatures:
        keys = {text: content_key(self._identity, json.dumps(text).encode()) for text in texts}
        rows: dict[Text, Any] = {text: cache and cache.get(key) for text, key in keys.items()}
        for text, row in self._computed([text for text, row in rows.items() if row is None]):
            rows[text] = row
            if cache:
                cache.put(keys[text], row.astype(np.float32))
        table = np.array([rows[text] for text in texts])
        logits, states = np.hsplit(table[:, 2:], [int(table[0, 0])])
        return FrozenFeatures(logits, states, int(table[:, 1].sum()))

    def save(self, folder: Path) -> dict[str, Any]:
        """Save the weights, or only the name and commit if the Hub has them as safetensors."""
        from dissensus.encoder.devices import Hardware

        revision = hub.revision(self.name)
        is_named = bool(revision) and hub.has_file(self.name, "model.safetensors")
        if not is_named:
            self._pass.save(folder)
        name = self.name if is_named else None
        return {
            "name": name,
            "revision": revision,
            "max_length": self.max_length,
            **Hardware.of(self.place).stored,
        }

    @classmethod
    def load(cls, folder: Path, stored: dict[str, Any]) -> Self:
        from dissensus.encoder.devices import Hardware

        name, revision = stored["name"], stored["revision"]
        if name is None:
            (folder / hub.CONFIG).stat()  # or a missing folder would be taken for a name on the Hub
            name = str(folder)
        else:
            name = f"{hub.repository(name).name}@{revision}"
        place = Hardware.for_saved(stored).settings
        encoder = cls(name, stored["max_length"], place, is_saved=True)
        assert encoder._pass  # a damaged model is refused now, and not at the first text
        return encoder

    @cached_property
    def _identity(self) -> bytes:
        weights = hub.identity(self.name), hub.revision(self.name)
        return f"features {weights} {self.max_length} {self.layers} {self.place.precision}".encode()

    @cached_property
    def _pass(self) -> "FrozenPass":
        from dissensus.encoder.devices import Hardware
        from dissensus.encoder.frozen.forward import FrozenPass

        return FrozenPass(self.name, Hardware.of(self.place), self.layers, self.is_saved)

    def _computed(self, texts: Sequence[Text]) -> Iterator[tuple[Text, np.ndarray]]:
        with progress.steps("Encoding", len(texts)) as advance:
            for text, row in self._pass.rows(texts, self.max_length) if texts else ():
                yield text, row
                advance(1)
