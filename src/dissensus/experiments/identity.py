"""What makes two jobs the same run: their effective settings, their method and their data."""

import hashlib
import json
import re
from typing import Any

from hydra.utils import get_object

from dissensus.config.schema import HeadSettings, Settings
from dissensus.encoder.pretrained import hub
from dissensus.estimators.registry import HEADS, LOSSES, MODELS, WEIGHTINGS
from dissensus.experiments.code_digest import code_digest
from dissensus.experiments.record import TRAIN_SHARE
from dissensus.tasks.registry import KINDS


def heads_in_use(settings: Settings) -> list[str]:
    plan = MODELS[settings.model].settings.of(settings).plan()
    return list(dict.fromkeys([settings.task, *(name for stage in plan for name in stage.weights)]))


def of_run(settings: Settings, objects: dict[str, Any]) -> dict[str, Any]:
    """Return all that identifies a run but its data. `objects` are given callbacks or a module."""
    described = pinned(effective(settings))
    digests = {name: code_digest(given) for name, given in objects.items()}
    return described | ({"code": described.get("code", {}) | digests} if digests else {})


def effective(settings: Settings) -> dict[str, Any]:
    """Return the resolved settings that affect the result, and no others."""
    entry, share = MODELS[settings.model], settings.data.train_share
    return {
        **({TRAIN_SHARE: share} if share < 1 else {}),
        "task": settings.task,
        "model": settings.model,
        "version": entry.version,
        "folds": settings.folds,
        "heads": {name: _head_identity(settings.heads[name]) for name in heads_in_use(settings)},
        **entry.settings.of(settings).effective(),
        **({"code": code} if (code := _users_code(settings)) else {}),
    }


def _head_identity(head: HeadSettings) -> dict[str, Any]:
    unused = {key for key in ("tied_to", "gate_weight") if not getattr(head, key)}
    return head.model_dump(exclude={"weight", "title", "any_label", *unused})


def _users_code(settings: Settings) -> dict[str, str]:
    """Return a digest of each of the user's classes and functions that the run uses."""
    entry, heads = MODELS[settings.model], [settings.heads[n] for n in heads_in_use(settings)]
    own = entry.settings.of(settings)
    parts: dict[str, Any] = {"model": entry.reference} | {
        f"kind {h.kind}": KINDS[h.kind] for h in heads
    }
    if own.has_heads:
        parts |= {f"head {name}": HEADS.get(name) for name in (h.module or h.kind for h in heads)}
        parts |= {f"loss {h.loss}": LOSSES.get(h.loss) for h in heads if h.loss}
        parts["weighting"] = WEIGHTINGS.get(getattr(own, "weighting", ""))
    for callback in settings.trainer.callbacks:
        parts[f"callback {callback['_target_']}"] = get_object(callback["_target_"])
    return {
        name: code_digest(part)
        for name, part in parts.items()
        if callable(part) and not str(getattr(part, "__module__", "")).startswith("dissensus.")
    }


def pinned(described: dict[str, Any]) -> dict[str, Any]:
    """Add the encoder's commit or digest, since a name or a folder can later hold other weights."""
    if names := described.get("probe.encoders"):
        return {
            **described,
            "probe.encoders": [hub.identity(name) for name in names],
            "encoder.revision": [hub.revision(name) for name in names],
        }
    if "encoder.name" not in described:
        return described
    name = described["encoder.name"]
    return {**described, "encoder.name": hub.identity(name), "encoder.revision": hub.revision(name)}


def folder_name(described: dict[str, Any], data: str, fingerprint: str) -> str:
    """Return the main settings in words, followed by a digest of all settings and the data."""
    parts = [described["task"], data, described["model"]]
    if stages := described.get("stages"):
        if len(stages) > 1:
            parts.append("sequential")
        aux = stages[-1]["aux"]
        parts += ["+".join(aux), "+".join(f"{weight:g}" for weight in dict.fromkeys(aux.values()))]
    if share := described.get(TRAIN_SHARE):
        parts.append(f"share{share:g}")
    if described.get("folds"):
        parts.append(f"{described['folds']}folds")
    if "seed" in described:
        parts.append(f"seed{described['seed']}")
    readable = re.sub(r"[^\w.+-]", "_", "-".join(filter(None, parts)))[:120]
    digest = hashlib.sha256(json.dumps([described, fingerprint], sort_keys=True).encode())
    return f"{readable}-{digest.hexdigest()[:8]}"
