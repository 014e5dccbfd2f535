"""The settings of a job, with the default recipe that suits the machine."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dissensus.config.composition import compose_settings
from dissensus.config.schema import Settings


def job_settings(keys: Mapping[str, Any], config_dir: Path | None = None) -> Settings:
    """torch is imported only once the keys are known to be right, and only if a GPU matters."""
    settings = compose_settings(keys, config_dir)
    is_open = settings.model == "multitask" and not (settings.encoder.name or "recipe" in keys)
    if not (is_open and _has_cuda(settings)):
        return settings
    suited = compose_settings(keys, config_dir, on_gpu=True)
    if suited.recipe != settings.recipe:  # an experiment may name its own
        suited._why_this_recipe = (
            f"On a GPU the default is recipe={suited.recipe}. "
            f"For the CPU's smaller one, add recipe={settings.recipe}."
        )
    return suited


def _has_cuda(settings: Settings) -> bool:
    """A GPU that is asked for need not be here: a launcher may send the job elsewhere."""
    if (accelerator := settings.trainer.accelerator) != "auto":
        return accelerator == "cuda" or (accelerator == "gpu" and sys.platform != "darwin")
    from dissensus.encoder.devices import Hardware

    return Hardware.of(settings.trainer).device.type == "cuda"
