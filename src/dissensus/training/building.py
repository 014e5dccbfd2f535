"""Building the encoder and the network from the settings, and refusing impossible settings."""

from collections.abc import Sequence
from pathlib import Path

from dissensus.config.schema import EncoderSettings
from dissensus.encoder.finetuned import FineTunedEncoder
from dissensus.encoder.frozen.states import FrozenOptions
from dissensus.encoder.model import Encoder
from dissensus.encoder.pretrained.description import fast_tokenizer
from dissensus.encoder.pretrained.runs import pretrained_name, stored_projection
from dissensus.encoder.projected import ProjectedEncoder
from dissensus.errors import DissensusError, require
from dissensus.estimators.registry import HEADS, imported
from dissensus.estimators.settings import NeuralSettings
from dissensus.progress import counted
from dissensus.tasks.task import Task
from dissensus.training.heads.labels import YesNoHead
from dissensus.training.heads.self_supervised import SelfSupervisedHead
from dissensus.training.network import Network, SharedEncoder


def check_encoder(settings: NeuralSettings) -> None:
    """Raise if the encoder cannot be loaded, or cannot be trained as the settings ask."""
    encoder, name = settings.encoder, pretrained_name(str(settings.encoder.name))
    config = Encoder.check(name, _dropout_rates(encoder), encoder.layers)
    depth = config.num_hidden_layers
    whole = f"encoder.layers={depth} keeps" if encoder.layers else f"{encoder.name} has"
    if isinstance(encoder.mix_layers, list):
        if max(encoder.mix_layers) > depth:
            raise DissensusError(
                f"{whole} {counted(depth, 'layers')}, and encoder.mix_layers lists layer "
                f"{max(encoder.mix_layers)}. Choose lower layers, or use encoder.mix_layers=auto."
            )
    elif encoder.layers_to_freeze(depth) >= depth:
        raise DissensusError(
            f"{whole} {counted(depth, 'layers')}, and one must be left to train. Use "
            f"encoder.frozen_layers={depth - 1} or fewer, or freeze all with encoder.mix_layers."
        )
    if encoder.lora_rank:
        require("peft", "lora", "encoder.lora_rank")
    for head in settings.heads.values():
        if issubclass(own := imported(HEADS[head.module or head.kind]), SelfSupervisedHead):
            own.check(name, config, fast_tokenizer(name))


def build_encoder(settings: NeuralSettings) -> SharedEncoder:
    own, trainer, name = settings.encoder, settings.trainer, str(settings.encoder.name)
    options = FrozenOptions(trainer.precision, own.int8, trainer.pass_tokens)
    if stored_projection(name):
        return ProjectedEncoder.load_saved(Path(name), own.dropout, options)
    if isinstance(own.mix_layers, list) and own.projection:
        return ProjectedEncoder(name, own.mix_layers, own.projection, own.dropout, options)
    has_classifier = own.pooling == "classifier"
    encoder = FineTunedEncoder.load(name, _dropout_rates(own), own.layers, has_classifier)
    frozen = own.layers_to_freeze(encoder.depth)
    if frozen or not own.train_embeddings:
        encoder.freeze(frozen, options)
    if own.frozen_layers and not encoder.frozen_layers:
        raise DissensusError(
            f"The layers of {name} share their weights, so none can be frozen alone. "
            "Leave out encoder.frozen_layers."
        )
    if own.lora_rank:
        encoder.add_lora(own.lora_rank)
    return encoder


def build_network(
    settings: EncoderSettings, encoder: SharedEncoder, tasks: Sequence[Task]
) -> Network:
    pooling: str = settings.pooling
    if pooling in ("auto", "first") and encoder.is_causal():
        pooling = "last"  # only the last token has seen the whole text
    gate_labels = [task.classes for task in tasks if task.module == "gates"]
    gates = max([settings.gates, *map(len, gate_labels)])
    network = Network(encoder, tasks, pooling.replace("auto", "mean"), gates, settings.head_dropout)
    for head in network.heads.values():
        head.has_own_gates = isinstance(head, YesNoHead) and head.task.classes in gate_labels
    return network


def _dropout_rates(settings: EncoderSettings) -> tuple[float, float]:
    return settings.dropout, settings.attention_dropout
