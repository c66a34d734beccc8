"""Keeping other sites' pages, open in the user's browser, away from a local server."""

from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


class OwnSiteOnly:
    """Middleware that answers 403 to a request with a foreign `Host` or `Origin`.

    `hosts` are the names by which the server may be called besides the loopback ones. "*" allows any.
    """

    def __init__(self, app: ASGIApp, hosts: Collection[str] = ()) -> None:
        self._app = app
        self._hosts = {_without_port(host) for host in (*LOOPBACK_NAMES, *hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        answer = JSONResponse({"error": refusal}, 403) if refusal else self._app
        await answer(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        # A site whose name was made to point at this machine (DNS rebinding) would count as the server's own origin.
        host = headers.get("host", "localhost")
        if "*" not in self._hosts and _without_port(host) not in self._hosts:
            return (
                f"This server does not answer to the name {host[:100]!r}. Call it as localhost. "
                "`hierzs serve` takes other names with --allowed-host."
            )
        # Programs send no Origin. Behind a proxy that rewrites Host, only the browser knows that the page is our own.
        origin = headers.get("origin")
        if origin in (None, f"http://{host}", f"https://{host}") or headers.get("sec-fetch-site") == "same-origin":
            return None
        return "This server answers no other site's page."


def _without_port(host: str) -> str:
    name, _, port = host.lower().rpartition(":")
    return name if name and port.isdecimal() else host.lower()
