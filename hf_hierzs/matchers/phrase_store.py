"""Vectors of label phrases, kept on disk so that a new process need not encode a large taxonomy again.

It is only a cache: a file that is missing, damaged or cannot be written costs time and nothing else.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import constants
from safetensors import SafetensorError
from safetensors.torch import load, save_file

from ..files.atomic import replacing

# Raise this when the same weights and options come to give other vectors.
VERSION = 1
# Fewer phrases are encoded about as quickly as the weights are hashed.
FEWEST_PHRASES = 500
MAX_PHRASES, MAX_FILES = 150_000, 4
KEY_BYTES = 16

Vectors = dict[bytes, torch.Tensor]


def is_wanted(phrases: Sequence[str]) -> bool:
    return len(phrases) >= FEWEST_PHRASES and not os.environ.get("HIERZS_NO_CACHE")


def encoder_name(description: object, weights: Iterable[torch.Tensor]) -> str:
    """Return a hash of all that decides a phrase's vector."""
    digest = hashlib.sha256(repr((VERSION, description)).encode())
    for tensor in weights:
        digest.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy())
    return digest.hexdigest()


def encode_missing(
    encoder: str, phrases: Sequence[str], encode: Callable[[list[str]], torch.Tensor]
) -> list[torch.Tensor]:
    """Return each phrase's vector on the CPU, calling `encode` for those that were never stored under `encoder`."""
    keys = [hashlib.sha256(phrase.encode(errors="surrogatepass")).digest()[:KEY_BYTES] for phrase in phrases]
    stored = _read(encoder)
    missing = {key: phrase for key, phrase in zip(keys, phrases, strict=True) if key not in stored}
    if missing:
        stored.update(zip(missing, encode(list(missing.values())).cpu(), strict=True))
        # The phrases in use come first, so the oldest are the ones that find no room.
        _write(encoder, {key: stored[key] for key in list(dict.fromkeys([*keys, *stored]))[:MAX_PHRASES]})
    return [stored[key] for key in keys]


def _file(encoder: str) -> Path:
    return Path(constants.HF_ASSETS_CACHE, "hf_hierzs", "default", "label-vectors", f"{encoder}.safetensors")


def _read(encoder: str) -> Vectors:
    try:
        tensors = load(_file(encoder).read_bytes())  # not mapped, as Windows cannot replace a mapped file
        stored = dict(zip(map(bytes, tensors["keys"].numpy()), tensors["vectors"], strict=True))
    except (OSError, SafetensorError, KeyError, ValueError):
        return {}
    with suppress(OSError):
        os.utime(_file(encoder))
    return stored


def _write(encoder: str, vectors: Vectors) -> None:
    keys = torch.frombuffer(bytearray(b"".join(vectors)), dtype=torch.uint8).view(-1, KEY_BYTES)
    with suppress(OSError, SafetensorError):
        with replacing(_file(encoder)) as temporary:
            save_file({"keys": keys, "vectors": torch.stack(list(vectors.values()))}, temporary)
        # Whatever a killed process left unfinished ages out like the rest.
        for old in sorted(_file(encoder).parent.iterdir(), key=os.path.getmtime)[:-MAX_FILES]:
            old.unlink()
