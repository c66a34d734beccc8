"""Saying how long a run will take, from its pace on this machine."""

import time
from typing import Any

from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

# The pace is measured over this many steps after the first, which also builds caches.
TIMED_STEPS = 5


class TimeEstimate(TrainerCallback):
    """Prints the time left, once. After this stage come `later_stages` times its steps."""

    def __init__(self, later_stages: float) -> None:
        self.later_stages = later_stages
        self.step_ends: list[float] = []

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.step_ends.append(time.perf_counter())
        if len(self.step_ends) == TIMED_STEPS + 1 and state.is_world_process_zero:
            pace = (self.step_ends[-1] - self.step_ends[0]) / TIMED_STEPS
            steps = state.max_steps * (1 + self.later_stages) - state.global_step
            print(f"Time left: about {tqdm.format_interval(steps * pace)} of training, and then the rows are scored.")
