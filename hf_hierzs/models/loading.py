"""From a name, a folder or a model to the right kind of matcher."""

import inspect
import json
import warnings
from pathlib import PurePosixPath
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers.initialization import no_init_weights

from ..taxonomy import Taxonomy
from . import saved_model
from .checkpoint import HUB_ARGUMENTS, Checkpoint
from .cross_encoder import CrossEncoderMatcher
from .embedding import EmbeddingMatcher
from .matcher import Matcher
from .papers.cnn_baselines import CnnMatcher, LwanMatcher, ZagcnnMatcher
from .papers.extractors import HanMatcher, TransformerMatcher, XmlCnnMatcher
from .papers.word_vectors import WordConfig

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

KINDS: tuple[type[Matcher], ...] = (
    EmbeddingMatcher,
    CrossEncoderMatcher,
    CnnMatcher,
    LwanMatcher,
    ZagcnnMatcher,
    XmlCnnMatcher,
    HanMatcher,
    TransformerMatcher,
)
ARCHITECTURES = {kind.kind: kind for kind in KINDS}


def load_matcher(
    source: Any = None, *, architecture: str | None = None, for_training: bool = False, **options: Any
) -> Matcher:
    """Return the matcher for a Hub id, a folder, a Transformers model or a matcher.

    The kind is read from the checkpoint unless `architecture` names one. Only `for_training` may it have a head that
    was never trained. `options` are a `tokenizer`, Hub arguments, and those of the kind's `from_checkpoint`.
    """
    if architecture is not None and architecture not in ARCHITECTURES:
        raise ValueError(f"There is no architecture {architecture!r}. Choose from {', '.join(ARCHITECTURES)}.")
    names = ("tokenizer", "config", "trust_remote_code", *HUB_ARGUMENTS)
    fetching = {name: options.pop(name) for name in names if name in options}
    if isinstance(source, Matcher):
        if architecture not in (None, source.kind):
            raise ValueError(f"The model given is of the architecture {source.kind!r}, not {architecture!r}.")
        matcher = source
    else:
        if source is None and options.get("word_vectors"):  # the file is all that is needed, so nothing is downloaded
            source, fetching["config"] = "", WordConfig()
        checkpoint = Checkpoint(DEFAULT_MODEL if source is None else source, **fetching)
        saved = getattr(checkpoint.config, "hierzs", None)
        if saved and checkpoint.model is not None:
            saved = None
            warnings.warn(
                f"Plain Transformers loaded only the encoder of {checkpoint.name!r}, without its taxonomy, thresholds "
                "and anything fitted. Pass the folder or Hub id to keep those.",
                stacklevel=2,
            )
        if saved and architecture in (None, saved.get("kind")):
            matcher = _load_saved(checkpoint, saved)
        else:
            kind = ARCHITECTURES[architecture] if architecture else _kind_of(checkpoint, for_training)
            if unknown := options.keys() - inspect.signature(kind.from_checkpoint).parameters.keys():
                raise ValueError(f"The architecture {kind.kind!r} has no option {min(unknown)!r}. Leave it out.")
            matcher = kind.from_checkpoint(checkpoint, **options)
            matcher.update(base_model=None if options.get("word_vectors") else checkpoint.hub_id)
        matcher.eval()
    if not for_training:
        matcher.check_usable()
    return matcher


Matcher.loader = load_matcher


def _kind_of(checkpoint: Checkpoint, for_training: bool) -> type[Matcher]:
    model = checkpoint.model
    head = type(model).__name__ if model is not None else (checkpoint.config.architectures or ["Model"])[0]
    if head.endswith("ForSequenceClassification"):
        return CrossEncoderMatcher
    if checkpoint.file("modules.json"):
        return EmbeddingMatcher
    if for_training:
        return CrossEncoderMatcher
    if head.endswith("Model") and not head.endswith("LMHeadModel"):
        return EmbeddingMatcher
    raise ValueError(
        f"The model {checkpoint.name!r} is a {head}, whose head was never trained to match texts with labels. Choose "
        f"a sentence-embedding model such as {DEFAULT_MODEL} or an NLI model, or train this one with `hierzs train`."
    )


def _load_saved(checkpoint: Checkpoint, saved: dict[str, Any]) -> Matcher:
    if saved["format_version"] > saved_model.FORMAT_VERSION or saved["kind"] not in ARCHITECTURES:
        raise ValueError(
            f"The model {checkpoint.name!r} has format_version {saved['format_version']} (kind {saved['kind']!r}), and "
            f"this release of hf_hierzs reads up to {saved_model.FORMAT_VERSION}. Upgrade hf_hierzs."
        )
    with no_init_weights():
        matcher = ARCHITECTURES[saved["kind"]](checkpoint.config, checkpoint.tokenizer, saved["options"])
    try:
        matcher.load_state_dict(load_file(checkpoint.require(saved_model.WEIGHTS)))
    except (SafetensorError, RuntimeError) as error:
        raise ValueError(f"The weights of {checkpoint.name!r} are damaged or do not fit its config: {error}") from error
    matcher.update(**saved["settings"])
    if saved["has_taxonomy"]:
        matcher.taxonomy = Taxonomy.from_records(json.loads(checkpoint.require(saved_model.TAXONOMY).read_bytes()))
    if saved["has_learned_taxonomy"]:
        matcher.learned = Taxonomy.from_records(json.loads(checkpoint.require(saved_model.LEARNED).read_bytes()))
    if saved["has_reranker"]:
        subfolder = str(PurePosixPath(checkpoint.hub.get("subfolder", ""), saved_model.RERANKER))
        hub: dict[str, Any] = checkpoint.hub | {"subfolder": subfolder}
        matcher.reranker = load_matcher(checkpoint.name, **hub)
    return matcher
