"""From a name, a folder or a model to the right kind of matcher."""

import copy
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers.initialization import no_init_weights

from ..checkpoints import lora
from ..checkpoints.checkpoint import LOADING_ARGUMENTS, Checkpoint, load_tokenizer
from ..checkpoints.checkpoint_files import CheckpointFiles
from ..checkpoints.sentence_modules import check_cross_encoder, check_first_module, has_modules, prompt_options
from ..encoders.profiles import ENGLISH_ENCODER, PROFILES
from ..encoders.tokens import Tokens
from ..store import card, migration, saved_model
from ..taxonomy import Taxonomy
from .backbone import BackboneMatcher
from .cross_encoder import CrossEncoderMatcher
from .embedding import EmbeddingMatcher
from .matcher import Matcher
from .papers.cnn_baselines import CnnMatcher, LwanMatcher, ZagcnnMatcher
from .papers.extractors import HanMatcher, TransformerMatcher, XmlCnnMatcher
from .papers.word_vectors import WordConfig

DEFAULT_MODEL = ENGLISH_ENCODER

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
    """Return the matcher for a Hub id, a folder, a matcher, or a model of Transformers, sentence-transformers or PEFT.

    The kind is read from the checkpoint unless `architecture` names one. Only `for_training` may it have a head that
    was never trained. `options` are those of `Checkpoint` and the kind's `default_options`.
    """
    if architecture is not None and architecture not in ARCHITECTURES:
        raise ValueError(f"There is no architecture {architecture!r}. Choose from {', '.join(ARCHITECTURES)}.")
    names = ("tokenizer", "config", "prompts", *LOADING_ARGUMENTS)
    loading = {name: options.pop(name) for name in names if name in options}
    source = lora.unwrapped(source)
    if isinstance(source, Matcher):
        if architecture not in (None, source.kind):
            raise ValueError(f"The model given is of the architecture {source.kind!r}, not {architecture!r}.")
        _check_tokenizer(source, loading.get("tokenizer"))
        matcher = source
    else:
        if source is None and options.get("word_vectors"):  # the file is all that is needed, so nothing is downloaded
            source, loading["config"] = "", WordConfig()
        if source is None:
            loading["revision"] = loading.get("revision") or PROFILES[DEFAULT_MODEL].revision
        with _opened(DEFAULT_MODEL if source is None else source, loading) as checkpoint:
            matcher = _from_checkpoint(checkpoint, architecture, for_training, options).eval()
    _check_prompts(matcher, loading.get("prompts"))
    if for_training:
        return matcher.float()  # in half precision most steps are too small to move a weight
    matcher.check_usable()
    return matcher


@contextmanager
def _opened(source: Any, loading: dict[str, Any]) -> Iterator[Checkpoint]:
    """Yield the checkpoint of `source`. A model of sentence-transformers describes its modules by saving itself."""
    library = sys.modules.get("sentence_transformers")
    if library is None or not isinstance(source, library.SentenceTransformer | library.CrossEncoder):
        yield Checkpoint(source, **loading)
        return
    with tempfile.TemporaryDirectory() as folder:
        source.save(folder, create_model_card=False)
        files = CheckpointFiles(folder)
        check_first_module(files, type(source).__name__)
        model = copy.deepcopy(lora.unwrapped(source.transformers_model)).float()
        if loading.get("tokenizer") is None:
            loading = loading | {"tokenizer": copy.deepcopy(source.tokenizer)}
        yield Checkpoint(model, module_files=files, **loading)


def _from_checkpoint(
    checkpoint: Checkpoint, architecture: str | None, for_training: bool, options: dict[str, Any]
) -> Matcher:
    saved = checkpoint.saved
    if saved and checkpoint.model is not None:
        warnings.warn(
            f"Plain Transformers loaded only the encoder of {checkpoint.name!r}, without its taxonomy, thresholds "
            "and anything fitted. Pass the folder or Hub id to keep those.",
            stacklevel=3,
        )
    elif saved and architecture in (None, saved.get("kind")):
        return _load_saved(checkpoint, saved)
    kind = ARCHITECTURES[architecture] if architecture else _kind_of(checkpoint, for_training)
    if unknown := options.keys() - kind.default_options.keys():
        raise ValueError(f"The architecture {kind.kind!r} has no option {min(unknown)!r}. Leave it out.")
    # A model measures itself as it is built, and a caller's autocast would round what it finds.
    with torch.autocast("cpu", enabled=False):
        matcher = kind.from_checkpoint(checkpoint, kind.default_options | options)
    matcher.update(base_model=None if options.get("word_vectors") else checkpoint.hub_id)
    return matcher


def _check_tokenizer(matcher: Matcher, tokenizer: Any) -> None:
    if tokenizer is None or tokenizer is matcher.tokenizer:
        return
    if Tokens(load_tokenizer(tokenizer)).backend.to_str() != matcher.tokens.backend.to_str():
        raise ValueError("The model given has a tokenizer of its own, and the one given differs from it. Leave it out.")


def _check_prompts(matcher: Matcher, prompts: Mapping[str, str] | None) -> None:
    """Prompts take effect when a model is built from a checkpoint, since its scale is measured with them."""
    for name, prompt in prompt_options(prompts).items():
        if name not in matcher.options:
            raise ValueError(
                f"prompts are for embedding models, and this is a {matcher.kind}. Word its labels with "
                "hypothesis_template."
            )
        if matcher.options[name] != prompt:
            raise ValueError(
                f"This model already has its prompts ({matcher.options[name]!r}, not {prompt!r}), and its scores rest "
                "on them. Give prompts with the checkpoint that it was made from."
            )


def _kind_of(checkpoint: Checkpoint, for_training: bool) -> type[Matcher]:
    model = checkpoint.model
    head = type(model).__name__ if model is not None else (checkpoint.config.architectures or ["Model"])[0]
    if head.endswith("ForSequenceClassification"):
        return CrossEncoderMatcher
    if has_modules(checkpoint.module_files):
        check_cross_encoder(checkpoint.module_files, checkpoint.name)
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
    files = checkpoint.files
    stored, stored_weights = saved, _read_weights(files)
    saved, weights = migration.migrate(stored, stored_weights)
    matcher = _empty_matcher(checkpoint, saved)
    if stored["format_version"] < saved["format_version"]:
        # Migration leaves out the tensors of a head that have learned nothing.
        blank_head = {name: new for name, new in matcher.state_dict().items() if name.startswith(saved_model.HEAD)}
        weights = blank_head | weights
    _load_weights(matcher, weights, files.name)
    matcher.update(**saved["settings"])
    if saved["has_index"]:
        matcher.update(index=files.json(saved_model.INDEX, required=True))
    if saved["has_taxonomy"]:
        matcher.taxonomy = Taxonomy.from_records(files.json(saved_model.TAXONOMY, required=True))
    if saved["has_learned_taxonomy"]:
        matcher.learned = Taxonomy.from_records(files.json(saved_model.LEARNED, required=True))
    if checkpoint.adapter is not None:
        lora.apply_adapter(matcher, checkpoint.adapter)
    if saved["has_reranker"]:
        matcher.reranker = load_matcher(files.folder(saved_model.RERANKER), **checkpoint.code)
    if files.file("trainer_state.json"):  # not every release noted in a checkpoint's config that it is one
        card.record_training(matcher.config)
    record = getattr(matcher.config, saved_model.RECORD, {})
    if migration.results_hold(record, stored, stored_weights, matcher.taxonomy):
        card.keep_results(matcher.saved_form())
    return matcher


def _empty_matcher(checkpoint: Checkpoint, saved: dict[str, Any]) -> Matcher:
    kind = ARCHITECTURES[saved["kind"]]
    with no_init_weights():
        if not issubclass(kind, BackboneMatcher):
            return kind(checkpoint.config, checkpoint.tokenizer, saved["options"])
        backbone = checkpoint.empty_backbone(kind.auto_class, checkpoint.config)
        matcher = kind(checkpoint.config, checkpoint.tokenizer, saved["options"], backbone)
    backbone.tie_weights()
    return matcher


def _read_weights(files: CheckpointFiles) -> dict[str, torch.Tensor]:
    try:
        weights = load_file(files.require(saved_model.WEIGHTS))
    except SafetensorError as error:
        raise ValueError(f"The weights of {files.name!r} are damaged: {error}") from error
    if any(".base_layer." in name for name in weights):
        raise ValueError(
            f"The model {files.name!r} holds an adapter that is not merged, as a trainer's checkpoint does. Resume "
            "from it with the same adapter, and then save the model."
        )
    return weights


def _load_weights(matcher: Matcher, weights: dict[str, torch.Tensor], name: str) -> None:
    if isinstance(matcher, BackboneMatcher):
        # A backbone makes the buffers that it holds outside its modules itself, so they may be absent.
        matcher._non_persistent_buffers_set.update(matcher.backbone._buffers.keys() - weights.keys())
    try:
        matcher.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"The weights of {name!r} are damaged or do not fit its config: {error}") from error
