"""Loading a pretrained model from a folder, the download cache or the Hub, whole or not at all.

The library fills in whatever it does not find: missing weights become random, and a tokenizer
without its files turns every word into [UNK]. So each part is checked once it is loaded.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from dissensus import progress
from dissensus.encoder.pretrained.hub_errors import refusal
from dissensus.errors import DissensusError
from dissensus.files import NO_ROOM

# Or the library would ask a service on the Hub to convert any model that has no safetensors.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")

CONFIG, TOKENIZER = "config.json", "tokenizer.json"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
TOKENIZER_FILES = (TOKENIZER, "vocab.txt", "vocab.json", "merges.txt", "spm.model")
LEAST_VOCABULARY_SHARE = 0.5  # embeddings are often padded, but only by a few rows

Loaded = TypeVar("Loaded")


class Unloadable(DissensusError):
    """The model's files are there, but are damaged or incomplete."""

    def __init__(self, name: str, reason: str) -> None:
        self.name, self.reason = name, reason
        fix = "Copy or save it again, with its tokenizer, or choose another encoder.name."
        if not Path(name).is_dir() and (config := _cached(name, CONFIG)):
            fix = f"Delete {config.parents[2]} to download it anew, or choose another encoder.name."
        super().__init__(f'Cannot load "{name}": {reason.rstrip(".")}. {fix}')

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.reason)


class Repository(NamedTuple):
    name: str
    revision: str | None  # a branch, a tag or a commit


def repository(name: str | Path) -> Repository:
    """From NAME or NAME@REVISION. A folder's name may hold any character."""
    given, _, revision = (str(name), "", "") if Path(name).is_dir() else str(name).partition("@")
    return Repository(given, revision or None)


def check_available(name: str) -> None:
    """Fail in seconds where the library would retry a missing model or network at length."""
    if not Path(name).is_dir():
        revision(name)
    elif not (Path(name) / CONFIG).is_file():
        raise DissensusError(
            f"{name} has no config.json. Give encoder.name a folder written by "
            "save_pretrained, or a Hugging Face name."
        )


def identity(name: str) -> str:
    """A Hub name as it is; for a folder, a digest, since its content can change or move."""
    if not Path(name).is_dir():
        return name
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(name).iterdir() if path.is_file()):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return f"{Path(name).resolve().name}@{digest.hexdigest()[:8]}"


def revision(name: str) -> str | None:
    """The commit of the copy that would be loaded. A folder has none."""
    if Path(name).is_dir():
        return None
    if config := _cached(name, CONFIG):
        return config.parent.name
    if commit := _ask_for(name, [CONFIG]):
        return commit
    raise DissensusError(f'"{name}" has no config.json on the Hub. Choose another encoder.name.')


def quieten() -> None:
    """Only a download's bar is shown, and only to a listener that shows progress."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    huggingface_hub.logging.set_verbosity_error()
    if progress.listener().shows_steps:
        huggingface_hub.utils.enable_progress_bars()


def pretrained_config(name: str | Path) -> Any:
    from transformers import AutoConfig

    check_available(str(name))
    return _loaded(str(name), [CONFIG], AutoConfig.from_pretrained)


def pretrained_model(loader: Any, name: str | Path, **options: Any) -> Any:
    """With every weight from the checkpoint, but for a pooler, which nothing here uses."""
    # With peft installed, the library asks the Hub for an adapter, even when told to stay offline.
    options["adapter_kwargs"] = {"local_files_only": True}
    options |= {"output_loading_info": True, "ignore_mismatched_sizes": True}
    model, report = _loaded(str(name), WEIGHT_FILES, partial(loader.from_pretrained, **options))
    unfit = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    if random := sorted(key for key in unfit if not key.startswith("pooler.")):
        raise Unloadable(
            str(name),
            f"its weights do not fit its config.json, so {progress.counted(len(random), 'tensors')}"
            f" would be random, such as {random[0]}",
        )
    if Path(name).is_dir():  # the weights are mapped, and Windows could not replace their file
        for weights in model.state_dict(keep_vars=True).values():
            weights.data = weights.data.clone()
    return model


def pretrained_tokenizer(name: str | Path, of_a_run: bool = False) -> Any:
    """A stored run must open, even one that a release trained with a nearly empty vocabulary."""
    from transformers import AutoTokenizer

    rows = getattr(pretrained_config(name).get_text_config(), "vocab_size", None)

    def load(source: str, **how: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(source, **how)
        _check_files(str(name), tokenizer)
        if rows and (mismatch := _mismatch(tokenizer, rows)):
            if not of_a_run:
                raise ValueError(mismatch)
            progress.warn(f"{name}: {mismatch}. Its scores may mean nothing: train it again.")
        return tokenizer

    return _loaded(str(name), TOKENIZER_FILES, load)


def _loaded(name: str, files: Sequence[str], load: Callable[..., Loaded]) -> Loaded:
    """Offline where possible, and never running the model's code. `load` may need `files`.

    Damaged files make the libraries raise errors of every type.
    """
    quieten()
    source, revision = repository(name)
    load = partial(load, source, revision=revision or "main", trust_remote_code=False)
    try:
        return load(local_files_only=True)
    except Exception as error:
        if Path(name).is_dir():
            raise _unloadable(name, error) from None
    _ask_for(name, files)
    if files != [CONFIG]:
        progress.say(f"Downloading {name}")
    try:
        return load()
    except Exception as error:
        if getattr(error.__cause__ or error, "errno", None) in NO_ROOM:
            raise DissensusError(
                f'There is no room for "{name}" in {huggingface_hub.constants.HF_HUB_CACHE}. '
                "Make room on that disk, or set HF_HOME to another."
            ) from None
        if isinstance(cause := error.__cause__, HfHubHTTPError):
            raise refusal(name, cause) from None
        _ask_for(name, files)  # the library takes a lost connection for a missing file
        raise _unloadable(name, error) from None


def _ask_for(name: str, files: Sequence[str]) -> str | None:
    """The commit of the first of `files` that the Hub has. Nothing is retried."""
    huggingface_hub.logging.set_verbosity_error()
    source, revision = repository(name)
    for file in files:
        try:
            address = huggingface_hub.hf_hub_url(source, file, revision=revision)
            return huggingface_hub.get_hf_file_metadata(address, timeout=10).commit_hash
        except EntryNotFoundError:
            continue
        except Exception as error:  # each HTTP client has its own family of network errors
            raise refusal(name, error) from None
    return None


def _unloadable(name: str, error: Exception) -> DissensusError:
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
    if "trust_remote_code" in str(error):
        return DissensusError(
            f'"{name}" needs code of its own, which is never run. Choose another encoder.name.'
        )
    if "weights_only" in reason.lower().replace(" ", "_"):  # torch would advise running the file
        reason = "its pytorch_model.bin is damaged, or holds more than weights"
    return Unloadable(name, reason.partition(". ")[0])


def _check_files(name: str, tokenizer: Any) -> None:
    """A tokenizer is made from tokenizer.json, or from all of its older files."""
    older = [file for file in tokenizer.vocab_files_names.values() if file != TOKENIZER]
    absent = [file for file in older if not has_file(name, file)]
    if tokenizer.is_fast and not has_file(name, TOKENIZER) and (absent or not older):
        raise ValueError(f"its tokenizer's {' and '.join(absent) or TOKENIZER} cannot be found")


def _mismatch(tokenizer: Any, rows: int) -> str:
    """Special tokens are often added past the embeddings, where no text leads."""
    ids = set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)
    if len(tokenizer) < LEAST_VOCABULARY_SHARE * rows or max(ids, default=rows) >= rows:
        return (
            f"its tokenizer has {len(tokenizer):,} entries and its model {rows:,}, "
            "so they do not belong together"
        )
    return ""


def has_file(name: str, file: str) -> bool:
    return (Path(name) / file).is_file() if Path(name).is_dir() else bool(_cached(name, file))


def _cached(name: str, file: str) -> Path | None:
    source, revision = repository(name)
    try:
        path = huggingface_hub.try_to_load_from_cache(source, file, revision=revision)
    except huggingface_hub.errors.HFValidationError:
        return None
    return Path(path) if isinstance(path, str) else None
