"""Choosing the device and precision that the machine is quickest in."""

import os
from dataclasses import dataclass

import torch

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
    def pick(cls, accelerator: str = "auto", precision: str = "auto") -> "Hardware":
        """The best available, unless Lightning's `accelerator` or `precision` says otherwise."""
        present = {
            "cuda": torch.cuda.is_available(),
            "mps": torch.backends.mps.is_available(),
            "cpu": True,
        }
        wanted = {"auto": list(present), "gpu": ["cuda", "mps"]}.get(accelerator, [accelerator])
        kind = next((kind for kind in wanted if present.get(kind)), None)
        if kind is None:
            raise DissensusError(
                f'This machine has no accelerator "{accelerator}". Use trainer.accelerator=auto.'
            )
        bf16 = has_native_bf16(kind) if precision == "auto" else precision.startswith("bf16")
        return cls(torch.device(kind), bf16)

    @classmethod
    def for_saved(cls, bf16: bool) -> "Hardware":
        """A saved model predicts in the precision of its run, where the machine has it."""
        return cls.pick(precision="auto" if bf16 else "32")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16)

    def __str__(self) -> str:
        return f"{self.device.type}, {'bf16' if self.bf16 else 'float32'}"


def has_native_bf16(kind: str) -> bool:
    """Whether bf16 is in the silicon. Emulated, it is slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return kind == "cpu" and any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))
