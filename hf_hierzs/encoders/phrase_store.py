"""Vectors of label phrases, kept on disk so that a new process need not encode a large taxonomy again.

It is only a cache: a file that is missing, damaged or cannot be written costs time and nothing else.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from huggingface_hub import constants
from safetensors import SafetensorError
from safetensors.torch import load, save_file

from ..files.atomic import replacing
from .cache import hash_tensors

# Raise this when the same weights and options come to give other vectors.
VERSION = 2
# Fewer phrases are encoded about as quickly as the weights are hashed.
FEWEST_PHRASES = 500
MAX_PHRASES, MAX_FILES = 150_000, 4
KEY_BYTES = 16
# With what a killed process left unfinished, which ages out like the rest.
OWN_FILE = re.compile(r"(\.tmp-\w+-)?[0-9a-f]{48,}\.safetensors")

Vectors = dict[bytes, torch.Tensor]


def is_wanted(phrases: Sequence[str]) -> bool:
    return len(phrases) >= FEWEST_PHRASES and not os.environ.get("HIERZS_NO_CACHE")


def content_hash(description: object, tensors: Iterable[torch.Tensor]) -> str:
    digest = hashlib.sha256(repr((VERSION, description)).encode())
    hash_tensors(digest, tensors)
    return digest.hexdigest()


def encode_missing(
    encoder: str, phrases: Sequence[str], encode: Callable[[list[str]], torch.Tensor]
) -> list[torch.Tensor]:
    """Return each phrase's vector on the CPU, calling `encode` for those that were never stored under `encoder`.

    `encoder` is the `content_hash` of all that decides a vector.
    """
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
        keys, vectors, checksum = tensors["keys"], tensors["vectors"], tensors["checksum"]
    except (OSError, SafetensorError, KeyError):
        return {}
    if not torch.equal(checksum, _checksum(keys, vectors)):
        return {}
    with suppress(OSError):
        os.utime(_file(encoder))
    return dict(zip(map(bytes, keys.numpy()), vectors, strict=True))


def _write(encoder: str, stored: Vectors) -> None:
    keys, vectors = _as_tensor(b"".join(stored)).view(-1, KEY_BYTES), torch.stack(list(stored.values()))
    with suppress(OSError, RuntimeError, SafetensorError):
        with replacing(_file(encoder)) as temporary:
            save_file({"keys": keys, "vectors": vectors, "checksum": _checksum(keys, vectors)}, temporary)
        files = [file for file in _file(encoder).parent.iterdir() if OWN_FILE.fullmatch(file.name)]
        for old in sorted(files, key=os.path.getmtime)[:-MAX_FILES]:
            old.unlink(missing_ok=True)


def _checksum(keys: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    return _as_tensor(content_hash((keys.shape, vectors.shape), (keys, vectors)).encode())


def _as_tensor(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)
