"""The page's components, and which action each one starts."""

from typing import Any

import gradio as gr

from ..scoring.decoding import DEFAULT_ROLLBACK_THRESHOLD
from ..settings import DECODINGS
from .actions import FORMATS, Actions, Controls
from .editing import to_text

EXAMPLE_TEXT = "I was charged twice for one order, please send my money back"
EXAMPLE_TAXONOMY = """\
Billing
  Refund
  Invoice
  Failed payment
Shipping
  Late delivery
  Lost parcel
  Change of address
Account
  Password reset
  Close account
"""
HOUR = 3600


def build_page(actions: Actions) -> gr.Blocks:
    """Lay out the page, starting from the pipeline's own taxonomy and settings."""
    own, limits = actions.classify.taxonomy, actions.limits
    with gr.Blocks(title="hierzs", analytics_enabled=False, delete_cache=(HOUR // 6, HOUR)) as page:
        gr.HTML("<h1>Sort texts into your taxonomy</h1><p>Try a text, reword a label, and see the scores move.</p>")
        with gr.Row():
            with gr.Column(scale=2):
                taxonomy = gr.Textbox(
                    EXAMPLE_TAXONOMY if own is None else to_text(own),
                    label="Taxonomy",
                    info="An indented list, paths with >, CSV, YAML or JSON. Shift+Enter applies an edit.",
                    lines=16,
                    max_lines=16,
                    autoscroll=False,
                    buttons=["copy"],
                    elem_id="taxonomy",
                )
                taxonomy_file = gr.UploadButton("Upload a taxonomy", size="md", elem_id="taxonomy-file")
                opened = gr.HTML(elem_id="opened")
                controls = [taxonomy, *_decoding_controls(actions.classify.arguments)]
            with gr.Column(scale=3):
                with gr.Tab("Try a text"):
                    text = gr.Textbox(EXAMPLE_TEXT if own is None else "", label="Text", max_lines=8, elem_id="text")
                    run = gr.Button("Classify", variant="primary", size="md")
                    result = gr.HTML(elem_id="result")
                with gr.Tab("Label a table"):
                    kinds = f"CSV, xlsx, JSON Lines or Parquet, up to {limits.megabytes:g} MB and {limits.rows:,} rows"
                    table = gr.File(label=kinds, height=170, elem_id="table-file")
                    with gr.Row():
                        column = gr.Textbox(label="Text column", placeholder="Automatic")
                        format = gr.Radio(FORMATS, value=FORMATS[0], label="Save as", min_width=380)
                    label = gr.Button("Label the table", variant="primary", size="md")
                    summary = gr.HTML(elem_id="summary", min_height=60)
                    download = gr.DownloadButton("Download the labelled table", size="md", visible=False)
        previous = gr.State(time_to_live=HOUR)
        for component in (taxonomy_file, table):
            _take_only_uploads(component, actions)

        def try_text(text: str, previous: Any, *values: Any) -> tuple[str, Any]:
            return actions.try_text(text or "", Controls(*values), previous)

        def label_table(
            upload: str | None,
            column: str,
            format: str,
            progress: Any = gr.Progress(),  # noqa: B008 (Gradio finds it by its default)
            *values: Any,
        ) -> tuple[str, Any]:
            html, path = actions.label_table(
                upload, column or "", format, Controls(*values), lambda *done: progress(done, unit="rows")
            )
            return html, gr.update(value=path and str(path), visible=path is not None)

        in_turn: dict[str, Any] = {"concurrency_id": "model", "concurrency_limit": 1, "api_visibility": "undocumented"}
        trying = {"fn": try_text, "inputs": [text, previous, *controls], "outputs": [result, previous]}
        edits = [box.submit if isinstance(box, gr.Textbox) else box.change for box in (text, *controls)]
        starts = [run.click, *edits, *([page.load] if own is None else [])]
        gr.on(starts, **trying, **in_turn, trigger_mode="always_last", show_progress="minimal")
        opening = taxonomy_file.upload(actions.open_taxonomy, [taxonomy_file, taxonomy], [taxonomy, opened], **in_turn)
        opening.then(**trying, **in_turn, show_progress="minimal")
        taxonomy.input(None, None, opened, js="() => ''")
        label.click(
            label_table, [table, column, format, *controls], [summary, download], show_progress_on=summary, **in_turn
        )
    return page.queue(max_size=64)


def _decoding_controls(arguments: dict[str, Any]) -> list[Any]:
    """Return the components for the fields of `Controls` that follow the taxonomy."""
    with gr.Accordion("Decoding", open=False):
        return [
            gr.Textbox(
                "" if arguments["threshold"] is None else str(arguments["threshold"]),
                placeholder="The model's own",
                label="Threshold",
                info="From 0 to 1, or auto for each text's best cut",
            ),
            gr.Radio(DECODINGS, value=arguments["decoding"], label="Method"),
            gr.Textbox(
                ", ".join(map(str, arguments["rollback_thresholds"] or [DEFAULT_ROLLBACK_THRESHOLD])),
                label="Rollback thresholds",
                info="The least score an ancestor needs to be added: one number, or one a level",
            ),
            gr.Checkbox(arguments["multi_label"], label="Allow several paths"),
        ]


def _take_only_uploads(component: Any, actions: Actions) -> None:
    """Gradio would download a URL that a request gives in place of an upload, and has no setting against that."""
    keep = component.async_move_resource_to_block_cache

    async def keep_if_uploaded(name: str) -> Any:
        try:
            actions.uploaded(name)
        except ValueError as error:
            raise gr.Error(str(error), print_exception=False) from None
        return await keep(name)

    component.async_move_resource_to_block_cache = keep_if_uploaded
