"""Saying how long a run will take, from its pace on this machine."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from transformers import TrainerCallback

from ..models import Matcher
from ..scoring import probabilities
from ..taxonomy import Taxonomy

# The pace is measured over this many steps after the first, which also builds caches.
TIMED_STEPS = 5
TIMED_TEXTS = 32


class TimeEstimate(TrainerCallback):
    """Reports once. After this stage come `later_stages` times its steps, and then `other_seconds` of scoring."""

    def __init__(self, report: Callable[[str], object], later_stages: float) -> None:
        self.report = report
        self.later_stages = later_stages
        self.other_seconds = 0.0
        self.has_reported = False
        self.step_times: list[float] = []

    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.step_start = time.perf_counter()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.step_times.append(time.perf_counter() - self.step_start)
        has_pace = len(self.step_times) > TIMED_STEPS or state.global_step == state.max_steps
        if has_pace and not self.has_reported and state.is_world_process_zero:
            self.has_reported = True
            timed = self.step_times[-TIMED_STEPS:]
            steps = state.max_steps * (1 + self.later_stages) - state.global_step
            self.report(f"Time left: {in_words(steps * sum(timed) / len(timed) + self.other_seconds)}.")


def seconds_to_score(matcher: Matcher, texts: Sequence[str], taxonomy: Taxonomy, num_texts: int) -> float:
    """Return how long `num_texts` like these would take to score, from a sample of them."""
    size = TIMED_TEXTS if matcher.one_pass else 1
    sample = texts[:: max(1, len(texts) // size)][:size]
    start = time.perf_counter()
    if matcher.one_pass:
        probabilities(matcher, sample[:1], taxonomy)
    labels_done = time.perf_counter()
    probabilities(matcher, sample, taxonomy)
    return labels_done - start + (time.perf_counter() - labels_done) * num_texts / len(sample)


def in_words(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 2:
        return "a minute or less" if seconds <= 60 else "about a minute"
    return f"about {minutes} minutes" if minutes < 120 else f"about {minutes / 60:.1f} hours"
