"""Identify a run by its effective settings, the version of its method, and its data."""

import hashlib
import json
import re
from typing import Any

from hydra.utils import get_object

from dissensus.config.schema import HeadSettings, Settings
from dissensus.encoder.pretrained import hub
from dissensus.estimators.registry import HEADS, LOSSES, MODELS, WEIGHTINGS
from dissensus.experiments.code_digest import code_digest, package_of
from dissensus.experiments.record import TRAIN_SHARE
from dissensus.tasks.registry import KINDS


def heads_in_use(settings: Settings) -> list[str]:
    """Return the task's head, followed by every other head that is trained."""
    plan = MODELS[settings.model].settings.of(settings).plan()
    return list(dict.fromkeys([settings.task, *(name for stage in plan for name in stage.weights)]))


def effective(settings: Settings, **objects: Any) -> dict[str, Any]:
    """Return the settings that affect the result. `objects` are the user's callbacks and module."""
    entry, share = MODELS[settings.model], settings.data.train_share
    own, heads = entry.settings.of(settings), {n: settings.heads[n] for n in heads_in_use(settings)}
    parts: dict[str, Any] = {f"kind {head.kind}": KINDS[head.kind] for head in heads.values()}
    parts["model"] = entry.reference
    if own.has_heads:
        parts["weighting"] = WEIGHTINGS.get(getattr(own, "weighting", ""))
        for head in heads.values():
            parts[f"head {head.module or head.kind}"] = HEADS.get(head.module or head.kind)
            parts[f"loss {head.loss}"] = LOSSES.get(head.loss or "")
    for callback in settings.trainer.callbacks:
        parts[f"callback {callback['_target_']}"] = get_object(callback["_target_"])
    users = {k: v for k, v in parts.items() if callable(v) and package_of(v) != "dissensus"}
    code = {name: code_digest(part) for name, part in (users | objects).items()}
    return {
        **({TRAIN_SHARE: share} if share < 1 else {}),
        "task": settings.task,
        "model": settings.model,
        "version": entry.version,
        "folds": settings.folds,
        "heads": {name: _head_identity(head) for name, head in heads.items()},
        **own.effective(),
        **({"code": code} if code else {}),
    }


def _head_identity(head: HeadSettings) -> dict[str, Any]:
    unused = {key for key in ("tied_to", "gate_weight") if not getattr(head, key)}
    return head.model_dump(exclude={"weight", "title", "any_label", *unused})


def pinned(described: dict[str, Any]) -> dict[str, Any]:
    """Add the encoder's commit or digest, since a name or a folder can later hold other weights."""
    if members := described.get("members"):
        described = described | {"members": list(map(pinned, members))}
    if names := described.get("probe.encoders"):
        identities, revisions = list(map(hub.identity, names)), list(map(hub.revision, names))
        return described | {"probe.encoders": identities, "encoder.revision": revisions}
    if not (name := described.get("encoder.name")):
        return described
    return described | {"encoder.name": hub.identity(name), "encoder.revision": hub.revision(name)}


def folder_name(described: dict[str, Any], data: str, fingerprint: str) -> str:
    """Return the main settings in words, followed by a digest of all settings and the data."""
    parts = [described["task"], data, described["model"]]
    if stages := described.get("stages"):
        aux = stages[-1]["aux"]
        weights = "+".join(f"{weight:g}" for weight in dict.fromkeys(aux.values()))
        parts += ["sequential" if len(stages) > 1 else "", "+".join(aux), weights]
    if share := described.get(TRAIN_SHARE):
        parts.append(f"share{share:g}")
    if described.get("folds"):
        parts.append(f"{described['folds']}folds")
    if "seed" in described:
        parts.append(f"seed{described['seed']}")
    readable = re.sub(r"[^\w.+-]", "_", "-".join(filter(None, parts)))[:120]
    digest = hashlib.sha256(json.dumps([described, fingerprint], sort_keys=True).encode())
    return f"{readable}-{digest.hexdigest()[:8]}"
