"""What can be known about a pretrained encoder without loading its weights."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from transformers import MODEL_MAPPING, AutoModel

from dissensus.encoder.packed.layers import FAMILIES
from dissensus.encoder.pretrained import hub
from dissensus.encoder.tokens import Tokenizer
from dissensus.errors import DissensusError
from dissensus.progress import counted

# Settings that some architectures give as a list, with an entry for each layer.
PER_LAYER = ("layer_types", "mlp_layer_types", "attention_window")
NO_LIMIT = 2**31  # the window of a model with relative positions only, such as XLNet


@dataclass(frozen=True)
class Description:
    config: Any
    tokenizer: Tokenizer
    window: int  # the most tokens that the encoder reads


def describe(name: str) -> Description:
    """Return an encoder's description. The jobs of a sweep share it."""
    return _describe(name, hub.identity(name), hub.revision(name))


@lru_cache(maxsize=2)
def _describe(name: str, *version: str | None) -> Description:
    config = encoder_config(name)
    with torch.device("meta"), hub.quiet():
        skeleton = AutoModel.from_config(config)
    return Description(config, Tokenizer.of(fast_tokenizer(name)), window_of(skeleton))


def encoder_config(name: str | Path) -> Any:
    """Return the model's configuration, or raise the reason that it cannot be an encoder."""
    config = hub.pretrained_config(name)
    reads_text = all(hasattr(config, size) for size in ("max_position_embeddings", "vocab_size"))
    if config.is_encoder_decoder or not reads_text or type(config) not in MODEL_MAPPING:
        raise DissensusError(f'"{name}" is not a BERT-like encoder. Choose another encoder.name.')
    positions = getattr(config, "position_embedding_type", None) or "absolute"
    family = FAMILIES.get(config.model_type)
    if family and family.embeds_positions and positions != "absolute":
        raise DissensusError(
            f'"{name}" was trained with {positions} positions, which transformers ignores in '
            f"a {config.model_type} model. Choose another encoder.name."
        )
    return config


def fast_tokenizer(name: str | Path) -> Any:
    tokenizer = hub.pretrained_tokenizer(name)
    if not tokenizer.is_fast:
        raise DissensusError(
            f'"{name}" has a {type(tokenizer).__name__}, which cannot tell where in a text '
            "each token is. Choose an encoder.name with a fast tokenizer, such as "
            "cardiffnlp/twitter-roberta-base for tweets or FacebookAI/xlm-roberta-base."
        )
    return tokenizer


def can_pack(config: Any) -> bool:
    """Return whether the frozen pass can run this architecture without padding."""
    return config.model_type in FAMILIES and not getattr(config, "is_decoder", False)


def first_position(model: Any) -> int:
    """Return the position id of a text's first token. RoBERTa's follows its padding index."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else padding + 1


def window_of(model: Any) -> int:
    positions = model.config.max_position_embeddings
    return positions - first_position(model) if positions > 0 else NO_LIMIT


def keep_lowest(config: Any, layers: int, name: str) -> None:
    """Truncate a configuration, so that transformers never builds or loads the upper layers."""
    depth = config.num_hidden_layers
    if layers > depth:
        raise DissensusError(
            f"{name} has {counted(depth, 'layers')}, so encoder.layers={layers} is too many. "
            f"Use encoder.layers={depth} or fewer, or encoder.layers=null for all."
        )
    config.num_hidden_layers = layers
    for key in PER_LAYER:
        if isinstance(entries := vars(config).get(key), list):
            setattr(config, key, entries[:layers])
