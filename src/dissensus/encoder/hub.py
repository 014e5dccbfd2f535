"""Finding a pretrained model in a folder, in the download cache or on the Hub."""

import hashlib
from pathlib import Path
from typing import Any

import huggingface_hub

from dissensus import progress
from dissensus.errors import DissensusError


def check_available(name: str) -> None:
    """Fail in seconds where the library would retry a missing model or network at length."""
    if Path(name).is_dir():
        if not (Path(name) / "config.json").is_file():
            raise DissensusError(
                f"{name} has no config.json. Give encoder.name a folder written by "
                "save_pretrained, or a Hugging Face name."
            )
        return
    try:
        if not isinstance(huggingface_hub.try_to_load_from_cache(name, "config.json"), str):
            address = huggingface_hub.hf_hub_url(name, "config.json")
            huggingface_hub.get_hf_file_metadata(address, timeout=10)
    except (ValueError, huggingface_hub.errors.HfHubHTTPError):
        raise DissensusError(
            f'The encoder "{name}" is neither a folder nor a model that the Hugging Face Hub '
            "gives you. Check the spelling of encoder.name."
        ) from None
    except Exception as error:  # each HTTP client has its own family of network errors
        raise DissensusError(
            f'The encoder "{name}" is not cached, and the Hugging Face Hub cannot be reached '
            f"({type(error).__name__}). Go online once, or give encoder.name a folder."
        ) from None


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
    check_available(name)
    cached = huggingface_hub.try_to_load_from_cache(name, "config.json")
    if isinstance(cached, str):
        return Path(cached).parent.name
    address = huggingface_hub.hf_hub_url(name, "config.json")
    return huggingface_hub.get_hf_file_metadata(address, timeout=10).commit_hash


def pretrained(loader: Any, name: str | Path, **options: Any) -> Any:
    """`loader.from_pretrained`, quietly, offline where possible, and never running its code."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    options["trust_remote_code"] = False
    try:
        try:
            return loader.from_pretrained(name, local_files_only=True, **options)
        except (OSError, ValueError):  # a tokenizer whose files are not cached raises either
            if Path(name).is_dir():
                raise
            progress.say(f"Downloading {name}")
            huggingface_hub.utils.enable_progress_bars()
            return loader.from_pretrained(name, **options)
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise DissensusError(f'Cannot load the model "{name}": {reason}') from None


def pretrained_model(loader: Any, name: str | Path, **options: Any) -> Any:
    # With peft installed, the library asks the Hub for an adapter, even when told to stay offline.
    return pretrained(loader, name, adapter_kwargs={"local_files_only": True}, **options)


def pretrained_tokenizer(name: str | Path) -> Any:
    from transformers import AutoTokenizer

    # Without its files, the library builds a tokenizer that knows only the special tokens.
    for _ in range(2):
        tokenizer = pretrained(AutoTokenizer, name)
        if len(tokenizer) > len(tokenizer.all_special_ids) + 1:
            return tokenizer
        if not Path(name).is_dir():
            AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    raise DissensusError(f'"{name}" has no tokenizer files. Save the tokenizer beside the model.')
