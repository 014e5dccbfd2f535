"""Filling in the settings that depend on the corpus or the encoder, for the saved config."""

import math
from pathlib import Path
from typing import Any

from dissensus.config.schema import EncoderSettings, Settings
from dissensus.data.corpus import Corpus
from dissensus.data.splits import Split
from dissensus.data.words import language_of
from dissensus.encoder.pretrained import hub
from dissensus.encoder.pretrained.runs import encoder_folder, pretrained_name, stored_projection
from dissensus.errors import DissensusError
from dissensus.estimators.registry import MODELS
from dissensus.estimators.settings import NeuralSettings
from dissensus.estimators.store import LEARNT
from dissensus.experiments.evaluation import text_digest
from dissensus.files import read_json

PROJECTION_WIDTH = 256


def with_encoder(settings: Settings, corpus: Corpus) -> Settings:
    """Return the settings with the encoder's name, mixed layers and projection width filled in."""
    own, name = MODELS[settings.model].settings, settings.encoder.name
    if name is None:
        if not own.needs_default_encoder(settings):
            return settings
        language, defaults = settings.data.language, settings.encoder.defaults
        if language == "auto":
            language = language_of(corpus.whole.texts())
        name = defaults.get(corpus.name) or defaults.get(language) or defaults["other"]
    encoder, members = settings.encoder.model_copy(update={"name": name}), []
    for member in settings.members if settings.model == "committee" else ():
        keys = member.encoder | _resolved(encoder.model_copy(update=member.encoder))
        members.append(member.model_copy(update={"encoder": keys}))
    is_neural = issubclass(own, NeuralSettings)
    keys = _resolved(encoder) if is_neural else {"name": pretrained_name(encoder_folder(name))}
    encoder = encoder.model_copy(update=keys)
    return settings.model_copy(update={"encoder": encoder, "members": members})


def default_mix(depth: int) -> list[int]:
    """Return every second layer from half to five sixths of the depth: 12 to 20 of 24."""
    return list(range(math.ceil(depth / 2), math.ceil(depth * 5 / 6) + 1, 2))


def earlier_texts(settings: Settings) -> frozenset[str]:
    """Return the digests of the texts that the run in `encoder.name=RUN` was fitted on."""
    names = {settings.encoder.name, *(own.encoder.get("name") for own in settings.members)}
    records = [Path(n).parent / LEARNT for n in names if n and Path(n).name == "encoder"]
    return frozenset().union(*map(read_json, filter(Path.is_file, records)))


def check_earlier_run(settings: Settings, split: Split) -> None:
    """Refuse `encoder.name=RUN` if that run was fitted on texts that this one evaluates on."""
    if not (earlier := earlier_texts(settings)):
        return
    earlier -= set(map(text_digest, [*split.train.texts(), *split.validation.texts()]))
    if leaked := sum(text_digest(text) in earlier for text in split.evaluation.texts()):
        raise DissensusError(
            f"The run in encoder.name was fitted on {leaked:,} of this run's evaluation texts, so "
            "the figures would be too high. Use that run's split, or train both steps in one "
            "run with mode=sequential."
        )


def _resolved(encoder: EncoderSettings) -> dict[str, Any]:
    """Return the encoder's name, mixed layers and projection width, as they will be in effect."""
    name, layers, width = encoder_folder(str(encoder.name)), encoder.mix_layers, encoder.projection
    if stored := stored_projection(name):
        if layers not in (None, "auto", stored.mix_layers) or width not in (None, stored.width):
            raise DissensusError(
                f"{name} has a projection of width {stored.width} on layers {stored.mix_layers}. "
                "Leave out encoder.mix_layers and encoder.projection."
            )
        layers, width = stored.mix_layers, stored.width
    if layers == "auto":
        layers = default_mix(encoder.layers or hub.pretrained_config(name).num_hidden_layers)
    if layers is not None:
        layers, width = sorted(set(layers)), width or PROJECTION_WIDTH
    return {"name": name, "mix_layers": layers, "projection": width}
