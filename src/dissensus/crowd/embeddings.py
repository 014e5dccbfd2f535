"""A vector for each text, from the lowest layers of a frozen encoder, through the cache.

For a linear model of votes, the lowest layers of a sentence encoder serve about as well as all
of them. The encoder is loaded only if some text is new.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from dissensus import progress
from dissensus.encoder import hub
from dissensus.encoder.cache import ArrayCache, content_key

LAYERS = 3
CHUNK = 4096  # texts tokenised at a time


def embed(
    texts: Sequence[str], name: str, max_length: int, accelerator: str, layers: int = LAYERS
) -> np.ndarray:
    """The mean over tokens of the embeddings and the lowest layers, as (texts, width)."""
    cache = ArrayCache()
    settings = f"mean {hub.identity(name)} {hub.revision(name)} {layers} {max_length}".encode()
    keys = {text: content_key(settings, text.encode(errors="replace")) for text in texts}
    vectors = {text: cache.get(key) for text, key in keys.items()}
    if new := [text for text, vector in vectors.items() if vector is None]:
        with progress.steps("Encoding the texts", len(new)) as advance:
            for text, vector in _encode(new, name, max_length, accelerator, layers):
                cache.put(keys[text], vector)
                vectors[text] = vector
                advance(1)
    return np.array([vectors[text] for text in texts])


def _encode(
    texts: list[str], name: str, max_length: int, accelerator: str, layers: int
) -> Iterator[tuple[str, np.ndarray]]:
    import torch

    from dissensus.encoder.devices import Hardware
    from dissensus.encoder.model import Encoder
    from dissensus.encoder.packing import by_length, pack

    device = Hardware.pick(accelerator).device
    encoder = Encoder.load(name).eval().to(device)
    for start in range(0, len(texts), CHUNK):
        chunk = texts[start : start + CHUNK]
        tokens, _ = encoder.tokenizer.cut(
            [(text,) for text in chunk], min(max_length, encoder.window)
        )
        for positions in by_length([len(text) for text in tokens]):
            batch = pack([tokens[position] for position in positions]).to(device)
            with torch.no_grad():
                states = batch.padded(encoder(batch, stop=layers, last=layers + 1))
            mask = batch.mask[..., None]
            means = ((states * mask).sum(dim=1) / mask.sum(dim=1)).cpu().numpy()
            yield from zip((chunk[position] for position in positions), means, strict=True)
