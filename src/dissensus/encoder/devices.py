"""Choosing the device and precision that the machine is quickest in."""

import os
import warnings
from dataclasses import dataclass
from functools import cache

import torch

from dissensus import progress
from dissensus.encoder.device_choice import chosen_device
from dissensus.errors import DissensusError

# oneDNN keeps a kernel and its scratch memory for each matrix shape that it meets. Packed
# batches seldom repeat a shape, so its two caches of 1,024 would hold gigabytes for nothing.
for _limit in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_limit, "64")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool

    @classmethod
    def pick(
        cls, accelerator: str = "auto", precision: str = "auto", key: str = "trainer.accelerator"
    ) -> "Hardware":
        """The best that works, unless `accelerator`, given as `key`, or `precision` says which."""
        device = _first_working(accelerator, key)
        is_native = precision == "auto" and has_native_bf16(device.type)
        return cls(device, is_native or precision.startswith("bf16"))

    @classmethod
    def for_saved(cls, bf16: bool) -> "Hardware":
        """A saved model predicts in the precision of its run, where the machine has it."""
        return cls.pick(chosen_device(), "auto" if bf16 else "32", key="device")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def __str__(self) -> str:
        return f"{self.device.type}, {'bf16' if self.bf16 else 'float32'}"


def _first_working(accelerator: str, key: str) -> torch.device:
    wanted = {"auto": ["cuda", "mps", "cpu"], "gpu": ["cuda", "mps"]}.get(accelerator)
    problem = f'This machine has no accelerator "{accelerator}" that its torch was built for'
    for device in filter(_is_present, map(torch.device, wanted or [accelerator])):
        if not (fault := _fault(device)):
            return device
        problem = f'This torch cannot run on "{device}" ({fault})'
    raise DissensusError(f"{problem}. Leave out {key}, or install another build of torch.")


def _is_present(device: torch.device) -> bool:
    with warnings.catch_warnings(action="ignore"):  # of a driver that is too old
        if device.type == "cuda":
            return torch.cuda.is_available() and (
                not device.index or device.index < torch.cuda.device_count()
            )
    return device.type == "cpu" or torch.backends.mps.is_available()


@cache
def _fault(device: torch.device) -> str | None:
    """Why a sum fails there. torch calls a GPU available even if it has no kernels for it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device=device).sum().item()
    except Exception as error:  # each backend has its own
        fault = str(error).strip().partition("\n")[0] or type(error).__name__
        progress.say(f'Passing over "{device}", on which torch {torch.__version__} fails: {fault}')
        return fault
    return None


def has_native_bf16(kind: str) -> bool:
    """Whether bf16 is in the silicon. Emulated, it is slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return kind == "cpu" and any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))
