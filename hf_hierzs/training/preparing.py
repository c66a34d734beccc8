"""Getting a matcher ready for a stage of training."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from torch import nn
from transformers import Pipeline, set_seed

from ..classifier import Classifier, classifier_of
from ..models import Matcher, load_matcher
from ..taxonomy import Taxonomy
from .config import StageConfig


def training_matcher(model: Any, args: StageConfig, tokenizer: Any = None) -> Matcher:
    """Load `model` as `args` describes it. A matcher, or a pipeline's, is returned as it is, to be trained in place."""
    set_seed(args.seed)  # a new head starts from random weights
    options = args.matcher_options or {}
    if not isinstance(options, dict):
        raise TypeError(f"matcher_options is {options!r}. Give a dict, or a JSON object.")
    if options.get("word_vectors") and args.architecture is None:
        raise ValueError("Word vectors are for a word-level model. Choose its architecture too, such as xml-cnn.")
    if model is None and args.architecture in (None, "embedding") and not options:
        return Classifier.load(device="cpu").matcher  # until `with_one_encoder` has seen the texts
    if isinstance(model, Classifier):  # which never changes
        model = model.as_matcher().with_own_weights()
    elif isinstance(model, Pipeline):
        own = classifier_of(model, "A trainer").as_matcher()  # with the pipeline's own arguments
        model = model.model
        model.settings, model.taxonomy = own.settings, own.taxonomy
    return load_matcher(model, architecture=args.architecture, for_training=True, tokenizer=tokenizer, **options)


def with_one_encoder(matcher: Matcher, taxonomy: Taxonomy, texts: Sequence[str], index: Any = None) -> Matcher:
    """Return `matcher` set to sort these texts among all labels or, if no model was named, one for their language."""
    matcher.update(within=(), exclude=())
    if not matcher.can_learn:
        if index is not None:
            raise ValueError(f"A model of the architecture {matcher.kind!r} cannot use a coding index. Leave it out.")
        return matcher
    classifier = Classifier.load(matcher, taxonomy=taxonomy, index=index, device=matcher.device)
    chosen = classifier.with_one_encoder(texts).as_matcher()
    if chosen.tokenizer is not matcher.tokenizer:
        return chosen
    matcher.settings, matcher.taxonomy = chosen.settings, taxonomy  # the caller's own object is trained, not a view
    return matcher


def lower_parameters(matcher: Matcher, layers: float | None) -> list[nn.Parameter]:
    """Return the parameters of the encoder's embeddings and of its lowest layers: a count, or below 1 a share."""
    if not layers:
        return []
    depth = getattr(matcher.config, "num_hidden_layers", 0)
    stacks = (part for part in matcher.modules() if isinstance(part, nn.ModuleList) and len(part) == depth)
    modules = [part for name, part in matcher.named_modules() if name.rpartition(".")[2] == "embeddings"]
    modules += [part for part in matcher.modules() if isinstance(part, nn.Embedding)]
    modules += list(next(stacks, []))[: int(layers * depth if layers < 1 else layers)]
    head = set(matcher.head_parameters())
    return [parameter for module in modules for parameter in module.parameters() if parameter not in head]


@contextmanager
def adjusted(matcher: Matcher, args: StageConfig) -> Iterator[None]:
    """Freeze layers and switch dropout off for one run, so that the next stage starts from its own settings."""
    frozen = [parameter for parameter in lower_parameters(matcher, args.frozen_layers) if parameter.requires_grad]
    if not {parameter for parameter in matcher.parameters() if parameter.requires_grad} - set(frozen):
        raise ValueError(f"With frozen_layers={args.frozen_layers} nothing is left to train. Freeze fewer layers.")
    rates = {part: part.p for part in matcher.modules() if isinstance(part, nn.Dropout) and args.disable_dropout}
    for parameter in frozen:
        parameter.requires_grad = False
    for dropout in rates:
        dropout.p = 0.0
    # On a CPU the fused attention kernel has a slow bf16 backward pass: plain attention trains 1.5 times as fast.
    unfuse = (
        args.mixed_precision == "bf16" and args.device.type == "cpu" and matcher.config._attn_implementation == "sdpa"
    )
    backbone = getattr(matcher, "backbone", None) if unfuse else None
    if backbone is not None:
        backbone.set_attn_implementation("eager")
    try:
        yield
    finally:
        if backbone is not None:
            backbone.set_attn_implementation("sdpa")
        for parameter in frozen:
            parameter.requires_grad = True
        for dropout, rate in rates.items():
            dropout.p = rate


@contextmanager
def shortened(matcher: Matcher, max_length: int | None) -> Iterator[None]:
    """Cut inputs to `max_length` tokens for a while, leaving the limit that is saved with the model as it was."""
    saved = matcher.settings.max_length
    if max_length is None or max_length >= matcher.max_length:
        yield
        return
    matcher.update(max_length=max_length)
    try:
        yield
    finally:
        matcher.update(max_length=saved)
