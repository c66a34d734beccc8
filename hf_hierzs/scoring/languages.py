"""Which encoder reads a text. That rests on the text and the labels alone, never on the other texts of a call."""

import threading
import warnings
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from ..checkpoints.checkpoint_files import ACCESS_ARGUMENTS
from ..encoders.profiles import MULTILINGUAL_ENCODER, PROFILES
from ..models import Matcher, Settings
from ..models.loading import load_matcher
from ..taxonomy import Taxonomy
from ..text.language import ENGLISH, guess, language_of_labels, sample

# English data has a few percent of stray foreign rows. With more than this share it needs the multilingual encoder.
MAX_FOREIGN_SHARE = 0.1
# Refusing a text costs more than handing it to another encoder, so it takes higher log-odds against English.
CLEAR_LEAD = 20.0


class Routing(NamedTuple):
    languages: list[str]
    """What each text was read as."""
    groups: list[tuple[Matcher, list[int]]]
    """Each matcher that is needed, with the positions of its texts."""
    unreadable: list[int]
    """The positions of the texts that no matcher can read."""


class MultilingualDefault:
    """The second encoder of a model that was not named. It is fetched when a text first needs it, and never pickled.

    `options` are those that the first was loaded with.
    """

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        self._access = {name: value for name, value in (options or {}).items() if name in ACCESS_ARGUMENTS}
        self._lock = threading.Lock()
        self._matcher: Matcher | None = None
        self._has_failed = False

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return MultilingualDefault, (self._access,)

    def beside(self, first: Matcher) -> Matcher | None:
        """Return the matcher on the device of `first`, or None, with one warning, if it cannot be fetched."""
        with self._lock:
            if self._matcher is None and not self._has_failed:
                self._load()
            if self._matcher is not None and self._matcher.device != first.device:
                self._matcher.to(first.device)
            return self._matcher

    def _load(self) -> None:
        revision = PROFILES[MULTILINGUAL_ENCODER].revision
        try:
            self._matcher = load_matcher(MULTILINGUAL_ENCODER, revision=revision, **self._access)
        except OSError:
            self._has_failed = True
            warnings.warn(
                "The encoder for other languages is not in the cache and could not be fetched, so texts in those are "
                '"unreadable" unless the model is fitted on them. With a network, run: '
                f"hf download {MULTILINGUAL_ENCODER} --revision {revision}",
                stacklevel=2,
            )


def route(
    matcher: Matcher, second: MultilingualDefault, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings
) -> Routing:
    """Give each of the cleaned `texts` to a matcher that reads its language and that of the labels."""
    known, english_words = settings.languages, _english_words(matcher, settings)
    labels_language = language_of_labels(taxonomy)
    expected = tuple(dict.fromkeys([labels_language, ENGLISH, *(known or ())]))
    languages = [guess(text, expected, english_words).language for text in texts]
    if known is None:
        return Routing(languages, _groups(matcher, len(texts)), [])
    has_foreign_labels = settings.routes_languages and labels_language != ENGLISH
    foreign = [i for i, language in enumerate(languages) if has_foreign_labels or language not in known]
    if foreign and settings.routes_languages and (multilingual := second.beside(matcher)) is not None:
        return Routing(languages, [*_groups(matcher, len(texts), foreign), (multilingual, foreign)], [])

    unreadable = [i for i in foreign if guess(texts[i], known, english_words).lead > CLEAR_LEAD]
    for i in set(foreign).difference(unreadable):
        languages[i] = ENGLISH
    if unreadable and not settings.routes_languages:
        warnings.warn(
            'Some texts are in a language that this model cannot read, and are "unreadable". Name no model, or a '
            f"multilingual one such as {MULTILINGUAL_ENCODER}. If the model was fitted, fit that on such texts too.",
            stacklevel=2,
        )
    return Routing(languages, _groups(matcher, len(texts), unreadable), unreadable)


def choose_encoder(
    matcher: Matcher, second: MultilingualDefault, texts: Sequence[str], taxonomy: Taxonomy, settings: Settings
) -> tuple[Matcher, Settings]:
    """Return the one matcher that is to learn from `texts`, and `settings` with the languages that it then reads.

    A model that was named or has learned stays, and comes to read the languages of `texts` too.
    """
    if settings.languages is None:
        return matcher, settings
    english_words = _english_words(matcher, settings)
    guesses = [guess(text, settings.languages, english_words) for text in sample(texts)]
    has_foreign_texts = sum(found.language != ENGLISH for found in guesses) > MAX_FOREIGN_SHARE * len(guesses)
    is_foreign = has_foreign_texts or language_of_labels(taxonomy) != ENGLISH
    if settings.routes_languages and is_foreign and (multilingual := second.beside(matcher)) is not None:
        return multilingual, settings.updated(routes_languages=False, languages=None, base_model=MULTILINGUAL_ENCODER)
    added = sorted({found.language for found in guesses if found.lead > CLEAR_LEAD})
    return matcher, settings.updated(routes_languages=False, languages=(*settings.languages, *added))


def _english_words(matcher: Matcher, settings: Settings) -> Container[str]:
    """Only an English encoder has a list of the languages that it reads."""
    return () if settings.languages is None else matcher.tokens.vocabulary


def _groups(matcher: Matcher, num_texts: int, without: Sequence[int] = ()) -> list[tuple[Matcher, list[int]]]:
    rows = sorted(set(range(num_texts)).difference(without))
    return [(matcher, rows)] if rows else []
