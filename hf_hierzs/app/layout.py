"""The page's components, and which action each one starts."""

import hashlib
from typing import Any

import gradio as gr

from ..scoring.decoding import DEFAULT_ROLLBACK_THRESHOLD
from ..settings import DECODINGS
from ..taxonomy.readers import LAYOUTS
from .actions import FORMATS, Actions, Controls, Reading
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
ENCODINGS = ("utf-8", "cp1252", "cp1250", "cp1251", "shift_jis", "gb18030", "euc_kr", "utf-16")
DELIMITERS = (",", ";", "tab", "|")
HOUR = 3600
IN_TURN: dict[str, Any] = {"concurrency_id": "model", "concurrency_limit": 1, "api_visibility": "undocumented"}


def build_page(actions: Actions) -> gr.Blocks:
    """Lay out the page, starting from the pipeline's own taxonomy and settings."""
    with gr.Blocks(title="hierzs", analytics_enabled=False, delete_cache=(HOUR // 6, HOUR)) as page:
        gr.HTML("<h1>Sort texts into your taxonomy</h1><p>Try a text, reword a label, and see the scores move.</p>")
        with gr.Row():
            with gr.Column(scale=2):
                labels = _TaxonomyPanel(actions)
            with gr.Column(scale=3):
                with gr.Tab("Try a text"):
                    trial = _TextPanel(actions, labels)
                with gr.Tab("Label a table"):
                    _TablePanel(actions, labels)
        _keep_edits(page, labels, trial)
    return page.queue(max_size=64)


class _ReadingPanel:
    """A folded group with a list for each of the named fields of `Reading`."""

    def __init__(self, title: str, names: tuple[str, ...]) -> None:
        choices = {"layout": LAYOUTS, "encoding": ENCODINGS, "delimiter": DELIMITERS}
        with gr.Accordion(title, open=False) as self.accordion, gr.Row():
            self.fields = {
                name: gr.Dropdown(
                    [("Automatic", ""), *choices.get(name, ())],
                    value="",
                    label=name.capitalize(),
                    allow_custom_value=True,
                    min_width=120,
                )
                for name in names
            }

    def read(self, values: dict[Any, Any]) -> Reading:
        return {name: values[field] for name, field in self.fields.items() if values[field]}

    def opened_if_named(self, html: str) -> dict[Any, Any]:
        """Unfold the group if a message points to one of its lists."""
        is_named = any(f"“{name.capitalize()}”" in html for name in self.fields)
        return {self.accordion: gr.update(open=True)} if is_named else {}


class _TaxonomyPanel:
    """The box, with the ways to fill it and the decoding settings."""

    def __init__(self, actions: Actions) -> None:
        self.actions, own = actions, actions.classifier.taxonomy
        self.box = gr.Textbox(
            EXAMPLE_TAXONOMY if own is None else to_text(own),
            label="Taxonomy",
            info="An indented list, paths with >, CSV, YAML or JSON. Shift+Enter applies an edit.",
            lines=16,
            max_lines=16,
            autoscroll=False,
            buttons=["copy"],
            elem_id="taxonomy",
        )
        with gr.Column(elem_classes="hz-upload"):
            with gr.Row():
                self.file = gr.UploadButton("Upload a taxonomy", size="md", elem_id="taxonomy-file")
                self.undo = gr.Button("Undo", size="md", scale=0, min_width=80, visible=False)
                self.start_over = gr.Button("Start over", size="md", scale=0, min_width=110)
            gr.HTML(actions.too_large_note(), elem_classes="hz-message")
        _take_only_uploads(self.file, actions)
        self.opened = gr.HTML(elem_id="opened", elem_classes="hz-message")
        # The upload that `reading` is about. Once the box is edited there is none, and `reading` is about the box.
        self.upload = gr.Textbox(visible="hidden")
        self.reading = _ReadingPanel(
            "How to read it", ("layout", "language", "sheet", "encoding", "delimiter", "columns")
        )
        self.decoding = _decoding_controls(actions.classifier.arguments)
        *options, columns = self.reading.fields.values()
        self.inputs = [self.box, self.upload, *options, *self.decoding, columns]  # as browsers have stored them

        reading = [self.upload, *self.reading.fields.values()]
        self.box.change(None, reading, [self.opened, *reading], js="(...values) => hierzs.forgetUpload(...values)")
        outputs = [self.box, self.opened, self.reading.accordion, *reading]
        self.uploading = self.file.upload(self.open_taxonomy, {self.file, self.box}, outputs, **IN_TURN)
        choices = [field.input for field in self.reading.fields.values()]
        self.rereading = gr.on(choices, self.reread, {self.box, *reading}, outputs, **IN_TURN)

    def controls(self, values: dict[Any, Any]) -> Controls:
        reading = {} if values[self.upload] else self.reading.read(values)
        threshold, decoding, rollback_thresholds, multi_label = (values[control] for control in self.decoding)
        return Controls(values[self.box], threshold, decoding, rollback_thresholds, multi_label, reading)

    def open_taxonomy(self, values: dict[Any, Any]) -> dict[Any, Any]:
        upload = str(values[self.file])
        fresh = {self.upload: upload} | dict.fromkeys(self.reading.fields.values(), "")
        return fresh | self._opening(upload, values[self.box], {})

    def reread(self, values: dict[Any, Any]) -> dict[Any, Any]:
        if not values[self.upload]:
            return {self.opened: ""}
        return self._opening(values[self.upload], values[self.box], self.reading.read(values))

    def _opening(self, upload: str, current: str, reading: Reading) -> dict[Any, Any]:
        text, html = self.actions.open_taxonomy(upload, current, reading)
        return {self.box: text, self.opened: html} | self.reading.opened_if_named(html)


class _TextPanel:
    """One text, and its scores on the tree."""

    def __init__(self, actions: Actions, labels: _TaxonomyPanel) -> None:
        self.actions, self.labels = actions, labels
        example = EXAMPLE_TEXT if actions.classifier.taxonomy is None else ""
        self.text = gr.Textbox(example, label="Text", max_lines=8, elem_id="text")
        run = gr.Button("Classify", variant="primary", size="md", elem_id="classify")
        self.result = gr.HTML(elem_id="result")
        self.previous = gr.State(time_to_live=HOUR)
        typed = (self.text, labels.box, *labels.decoding)
        edits = [control.submit if isinstance(control, gr.Textbox) else control.change for control in typed]
        gr.on([run.click, *edits], **self.trying(afresh=False), trigger_mode="always_last")
        labels.uploading.then(**self.trying(afresh=True))
        labels.rereading.then(**self.trying(afresh=True))

    def trying(self, afresh: bool) -> dict[str, Any]:
        """Return an event's arguments. `afresh` is for a taxonomy that is no edit of the last one."""

        def try_text(values: dict[Any, Any]) -> dict[Any, Any]:
            previous = None if afresh else values[self.previous]
            html, found = self.actions.try_text(values[self.text] or "", self.labels.controls(values), previous)
            return {self.result: html, self.previous: found} | self.labels.reading.opened_if_named(html)

        inputs = {self.text, self.previous, *self.labels.inputs}
        outputs = [self.result, self.previous, self.labels.reading.accordion]
        return {"fn": try_text, "inputs": inputs, "outputs": outputs, "show_progress": "minimal", **IN_TURN}


class _TablePanel:
    """A table in, and the same with labels out."""

    def __init__(self, actions: Actions, labels: _TaxonomyPanel) -> None:
        limits = actions.limits
        kinds = f"CSV, xlsx, JSON Lines or Parquet, up to {limits.megabytes:g} MB and {limits.rows:,} rows"
        with gr.Column(elem_classes="hz-upload"):
            table = gr.File(label=kinds, height=170, elem_id="table-file")
            gr.HTML(actions.too_large_note(), elem_classes="hz-message")
        _take_only_uploads(table, actions)
        with gr.Row():
            column = gr.Textbox(label="Text column", placeholder="Automatic, or as in title + body")
            format = gr.Radio(FORMATS, value=FORMATS[0], label="Save as", min_width=380)
        reading = _ReadingPanel("How to read the table", ("sheet", "encoding", "delimiter"))
        label = gr.Button("Label the table", variant="primary", size="md")
        download = gr.DownloadButton("Download the labelled table", size="md", visible=False)
        summary = gr.HTML(elem_id="summary", min_height=60)

        def label_table(
            values: dict[Any, Any],
            progress: Any = gr.Progress(),  # noqa: B008 (Gradio finds it by its default)
        ) -> dict[Any, Any]:
            html, path = actions.label_table(
                values[table],
                values[column] or "",
                values[format],
                labels.controls(values),
                lambda *done: progress(done, unit="rows"),
                reading.read(values),
            )
            link = gr.update(value=path and str(path), visible=path is not None)
            return {summary: html, download: link} | reading.opened_if_named(html)

        table.upload(None, None, list(reading.fields.values()), js="() => ['', '', '']")
        inputs = [table, column, format, *reading.fields.values(), *labels.inputs]
        outputs = [summary, download, reading.accordion]
        labelling = label.click(label_table, set(inputs), outputs, show_progress_on=summary, **IN_TURN)
        # A result belongs to the inputs that made it. Any change takes it away, also one that is still being made.
        clear = "() => ['', {__type__: 'update', visible: false}]"
        gr.on([control.change for control in inputs], None, None, [summary, download], js=clear, cancels=labelling)


def _keep_edits(page: gr.Blocks, labels: _TaxonomyPanel, trial: _TextPanel) -> None:
    """Keep what is typed in the browser's own storage, which needs no connection, and put it back on loading."""
    kept = [trial.text, *labels.inputs]  # page.js knows this order
    start = hashlib.sha256(repr([control.value for control in kept[:-1]]).encode()).hexdigest()[:16]
    restoring = page.load(None, kept, [*kept, labels.undo], js=f"(...values) => hierzs.restore('{start}', values)")
    restoring.then(**trial.trying(afresh=True))
    warning = gr.HTML(elem_classes="hz-message")
    keeping = "(...values) => [hierzs.keep(values), hierzs.undoButton()]"
    gr.on([control.change for control in kept], None, kept, [warning, labels.undo], js=keeping)
    reading = [labels.upload, *labels.reading.fields.values()]
    undoing = "(box, ...reading) => [hierzs.undo(box), '', ...reading.map(() => '')]"
    undone = labels.undo.click(None, [labels.box, *reading], [labels.box, labels.opened, *reading], js=undoing)
    undone.then(**trial.trying(afresh=True))
    labels.start_over.click(None, js="() => { hierzs.startOver(); }")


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
