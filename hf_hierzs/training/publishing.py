"""Saving and uploading a trained matcher: the model's own files and a card, with no pickle and no stray file."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi
from transformers import Trainer

from ..models import Matcher
from ..store import hub, saving

# Trainer's names for what goes into a card's front matter, and the Hub's.
CARD_METADATA = {"language": "language", "license": "license", "tags": "tags", "dataset_tags": "datasets"}


class PublishingTrainer(Trainer):
    """A `Trainer` whose saved and pushed models are what `pipeline(task, model=...)` loads."""

    model: Matcher

    def check_weights(self) -> None:
        """Raise if a step has left weights that are not finite, which a finite loss can do through its gradient."""
        if not all(parameter.isfinite().all() for parameter in self.model.parameters()):
            raise FloatingPointError(
                f"The weights are not finite after step {self.state.global_step}, so they were not saved. Earlier "
                "checkpoints are intact: lower the learning rate."
            )

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Write the weights, tokenizer, taxonomy, thresholds and model card."""
        self.check_weights()
        if self.args.should_save:
            saved = self.model.saved_form()
            if _internal_call:
                # A checkpoint is resumed, so any LoRA weights stay apart from those that they would be merged into.
                saved = replace(saved, weights=self.model.state_dict())
            saving.save(saved, output_dir or self.args.output_dir, writer="trainer", repo_id=self.hub_model_id)
        if _internal_call:
            self.accelerator.wait_for_everyone()  # the folder is swapped in whole before others add their files to it
        elif self.args.push_to_hub:
            self.push_to_hub(commit_message="Model save")

    def create_model_card(
        self, language: Any = None, license: Any = None, tags: Any = None, *_: Any, **kwargs: Any
    ) -> None:
        """Write the card into `output_dir`. The arguments go into its front matter; the rest comes from the model."""
        if self.is_world_process_zero():
            metadata = _metadata(kwargs | {"language": language, "license": license, "tags": tags})
            repo_id = self.hub_model_id or self.args.hub_model_id
            saving.save_card(
                self.model.saved_form(), self.args.output_dir, writer="trainer", repo_id=repo_id, **metadata
            )

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Create the repository, which is private unless `private` or `hub_private_repo` is False."""
        if self.is_world_process_zero():
            name = self.args.hub_model_id or Path(self.args.output_dir).absolute().name
            token = token or self.args.hub_token
            self.hub_model_id = hub.open_repository(name, private=self._is_private(private), token=token)
            self.push_in_progress = None

    def _is_private(self, private: bool | None = None) -> bool:
        return self.args.hub_private_repo is not False if private is None else private

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        create_pr: bool = False,
        commit_description: str | None = None,
        **kwargs: Any,
    ) -> Any:
        """Upload the model to `args.hub_model_id`. Nothing else in `output_dir` goes with it.

        `kwargs` are those of `create_model_card`.
        """
        self.check_weights()
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        if not self.is_world_process_zero():
            return None
        if self.hub_model_id is None:
            self.init_hf_repo(token=token, private=private)
        return hub.push(
            self.model.saved_form(),
            self.hub_model_id,
            private=self._is_private(private),
            commit_message=commit_message,
            commit_description=commit_description,
            token=token or self.args.hub_token,
            revision=revision or self.args.hub_revision,
            create_pr=create_pr,
            run_as_future=not blocking,
            **_metadata(kwargs),
        )

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        # The stock method would upload weights without their taxonomy, and a pickle of the arguments.
        strategy = self.args.hub_strategy
        if strategy == "end" or not self.is_world_process_zero():
            return
        message = f"Training in progress, step {self.state.global_step}"
        try:
            self.push_to_hub(message)
            # A checkpoint holds all that a public model leaves out.
            if strategy != "every_save" and self._is_private():
                HfApi(token=self.args.hub_token).upload_folder(
                    repo_id=self.hub_model_id,
                    folder_path=checkpoint_folder,
                    path_in_repo="last-checkpoint" if strategy == "checkpoint" else Path(checkpoint_folder).name,
                    commit_message=f"{message}, checkpoint",
                    revision=self.args.hub_revision,
                )
        except Exception as error:  # whatever went wrong, the checkpoint is safe on disk
            warnings.warn(f"Could not upload {checkpoint_folder}, and training goes on: {error}", stacklevel=2)


def _metadata(arguments: dict[str, Any]) -> dict[str, Any]:
    return {key: arguments[name] for name, key in CARD_METADATA.items() if name in arguments}
