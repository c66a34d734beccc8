"""Starting and stopping the server."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.responses import PlainTextResponse

from ..classifier import Classifying, classifier_of
from ..server.guard import LOOPBACK_NAMES, OwnSiteOnly
from .actions import Actions
from .layout import build_page
from .limits import Limits


@contextmanager
def serving(
    classify: Classifying, *, host: str = "127.0.0.1", port: int | None = None, limits: Limits | None = None
) -> Iterator[str]:
    """Serve the page for a pipeline or a `Classifier`, and yield its address. Leaving deletes all that was uploaded."""
    limits = limits or Limits()
    guard = Middleware(OwnSiteOnly, hosts=() if host in LOOPBACK_NAMES else ["*"])
    # Gradio's own themes fetch their fonts from Google.
    theme = gr.themes.Base(
        primary_hue="blue",
        neutral_hue="slate",
        font=[gr.themes.Font(name) for name in ("system-ui", "Segoe UI", "Liberation Sans", "sans-serif")],
        font_mono=[gr.themes.Font(name) for name in ("ui-monospace", "Consolas", "Liberation Mono", "monospace")],
    ).set(button_primary_background_fill="*primary_600", block_info_text_color="*neutral_500")
    with _own_cache() as cache:
        page = build_page(Actions(classifier_of(classify, "serving"), limits, cache))
        try:
            # Each of these has an environment variable that would otherwise decide.
            _, address, _ = page.launch(
                server_name=host,
                server_port=port,
                share=False,
                ssr_mode=False,
                mcp_server=False,
                enable_monitoring=False,
                run_history=False,
                max_file_size=limits.upload_bytes,
                state_session_capacity=200,
                app_kwargs={"middleware": [guard, Middleware(_without_relay)]},
                theme=theme,
                css_paths=Path(__file__).with_name("page.css"),
                head=f"<script>{Path(__file__).with_name('page.js').read_text(encoding='utf-8')}</script>",
                footer_links=[],
                inline=False,
                quiet=True,
                prevent_thread_lock=True,
            )
            yield address
        finally:
            page.close(verbose=False)


def _without_relay(app: Any) -> Any:
    """Gradio's file route would fetch a URL on a visitor's behalf."""
    refusal = PlainTextResponse("This server fetches nothing.", status_code=403)

    async def answer(scope: Any, receive: Any, send: Any) -> None:
        names_url = re.search(r"/file[=/]\s*https?:", scope.get("path", ""), re.IGNORECASE)
        await (refusal if names_url else app)(scope, receive, send)

    return answer


@contextmanager
def _own_cache() -> Iterator[Path]:
    """Gradio serves whatever is in its cache, and by default shares that folder with every other Gradio app."""
    before = os.environ.pop("GRADIO_TEMP_DIR", None)
    try:
        with tempfile.TemporaryDirectory(prefix="hierzs-app-") as folder:
            cache = Path(folder).resolve()
            os.environ["GRADIO_TEMP_DIR"] = str(cache)
            yield cache
    finally:
        os.environ.pop("GRADIO_TEMP_DIR", None)
        if before is not None:
            os.environ["GRADIO_TEMP_DIR"] = before
