"""`encoder.layers`: an encoder without its top layers."""

from typing import Any

from dissensus.errors import DissensusError
from dissensus.progress import counted

# Settings that some architectures give as a list, with an entry for each layer.
PER_LAYER = ("layer_types", "mlp_layer_types", "attention_window")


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
