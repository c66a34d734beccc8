"""Word vectors and their tokenizer, from a GloVe or word2vec file or from a checkpoint's input embeddings."""

import re
from collections.abc import Iterator
from itertools import chain, count, islice
from typing import IO, Any

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedTokenizerFast

from ...checkpoints.checkpoint import Checkpoint
from ...files.atomic import StrPath
from ...files.text import open_bytes
from ...store.saved_model import WEIGHTS

PAD, UNKNOWN = "[PAD]", "[UNK]"
HEADER = re.compile(rb"\s*(\d+) +(\d+)\s*")
LONGEST_LINE = 1 << 20
LONGEST_WORD = 4096

Entry = tuple[bytes, np.ndarray]


class WordConfig(PreTrainedConfig):
    """The shape of a word-level model's table of vectors."""

    model_type = "hierzs-words"

    vocab_size: int = 1
    hidden_size: int = 1


AutoConfig.register(WordConfig.model_type, WordConfig, exist_ok=True)


def checkpoint_vectors(checkpoint: Checkpoint) -> tuple[Any, torch.Tensor]:
    """Return a checkpoint's tokenizer and input embeddings. Its word pieces then stand for words."""
    if isinstance(checkpoint.config, WordConfig):
        return checkpoint.tokenizer, load_file(checkpoint.files.require(WEIGHTS))["embeddings.weight"]
    return checkpoint.tokenizer, checkpoint.encoder(AutoModel).get_input_embeddings().weight.detach().float().cpu()


def file_vectors(path: StrPath, max_words: int) -> tuple[Any, torch.Tensor]:
    """Return a tokenizer and vectors for a file's first `max_words` words; other words share the mean vector."""
    with open_bytes(path) as stream:
        table: dict[str, np.ndarray] = {}
        for word, vector in islice(_entries(stream, path), max_words):
            if not np.isfinite(vector).all():
                raise ValueError(f"{path} has a value that is not finite for {word.decode(errors='replace')!r}.")
            table.setdefault(word.decode(errors="replace"), vector)
    if len(table) < 2:
        raise ValueError(f"{path} holds fewer than two word vectors. Give a GloVe or word2vec file.")
    # Markers such as <UNK> say nothing about whether the words were lower-cased.
    cased = any(word.isalpha() and word != word.lower() for word in table)
    mean = np.mean(list(table.values()), axis=0)
    table = {PAD: mean, UNKNOWN: mean, **table}
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(table)}, unk_token=UNKNOWN))
    backend.normalizer = normalizers.Sequence([normalizers.NFC()] + ([] if cased else [normalizers.Lowercase()]))
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(r"\w+|[^\w\s]"), behavior="removed", invert=True)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, pad_token=PAD, unk_token=UNKNOWN)
    return tokenizer, torch.from_numpy(np.stack(list(table.values())))


def standardised(vectors: torch.Tensor, size: int | None) -> torch.Tensor:
    """Centre the vectors, keep `size` principal components, and scale them to a mean length of 1.

    Sources differ fiftyfold in scale; this lets one learning rate suit them all.
    """
    vectors = vectors - vectors.mean(dim=0)
    if size is not None and size > vectors.shape[1]:
        raise ValueError(f"vector_size is {size}, but the vectors have {vectors.shape[1]} dimensions. Ask for fewer.")
    if size is not None and size < vectors.shape[1]:
        vectors = vectors @ torch.linalg.eigh((vectors.T @ vectors).double()).eigenvectors[:, -size:].float()
    return vectors / vectors.norm(dim=1).mean().clamp(min=1e-12)


def _entries(stream: IO[bytes], path: StrPath) -> Iterator[Entry]:
    """Tell the formats apart by content: word2vec starts with its counts, and only its text form goes on in digits."""
    first = stream.readline(LONGEST_LINE).removeprefix(b"\xef\xbb\xbf")
    if first.startswith(b"PK\x03\x04"):
        raise ValueError(f"{path} is a zip archive. Unpack it, and name one of its files.")
    lines = iter(lambda: stream.readline(LONGEST_LINE), b"")
    if not (header := HEADER.fullmatch(first)):
        yield from _text_entries(chain([first], lines), len(first.split()) - 1, path, 1)
        return
    words, size, start = int(header[1]), int(header[2]), stream.tell()
    is_text = re.fullmatch(rb"\S+([ \t]+[-+.\w]+){2,}\s*", stream.readline(LONGEST_LINE))
    stream.seek(start)
    entries = _text_entries(lines, size, path, 2) if is_text else _binary_entries(stream, size)
    for done in range(words):
        if (entry := next(entries, None)) is None:
            raise ValueError(f"{path} ends after {done:,} of its {words:,} vectors. Copy or download it again.")
        yield entry


def _text_entries(lines: Iterator[bytes], size: int, path: StrPath, first_number: int) -> Iterator[Entry]:
    for number, line in zip(count(first_number), lines):
        if not (cells := line.split()):
            continue
        # A few of GloVe's words hold spaces, so the numbers are counted from the right.
        word, values = b" ".join(cells[:-size]), cells[-size:]
        try:
            vector = np.array(values, dtype=np.float32) if word and size > 0 else None
        except ValueError:
            vector = None
        if vector is None:
            raise ValueError(
                f"Line {number:,} of {path} is not a word and its {max(size, 1)} numbers. Give a GloVe text file, or a "
                "word2vec text or binary file."
            )
        yield word, vector


def _binary_entries(stream: IO[bytes], size: int) -> Iterator[Entry]:
    while 0 < size < LONGEST_LINE:
        word = b""
        while (byte := stream.read(1)) not in (b" ", b"") and len(word) < LONGEST_WORD:
            word += byte
        if byte != b" " or len(values := stream.read(4 * size)) < 4 * size:
            return
        yield word.lstrip(b"\n"), np.frombuffer(values, dtype="<f4")
