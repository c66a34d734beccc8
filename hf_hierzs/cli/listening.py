"""Taking a port, and running a web application on it until the process is told to stop."""

import gc
import signal
import socket
from typing import Any

LOOPBACK = "127.0.0.1"


def bind(host: str, port: int) -> socket.socket:
    """Return a socket on `port`, or on any free one for 0. It refuses connections until `run` is called."""
    if not 0 <= port < 65536:
        raise ValueError(f"--port must be from 0 to 65535, not {port}.")
    try:
        # asyncio turns Nagle's algorithm off only on sockets that name their protocol, as these do.
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except socket.gaierror as error:
        raise OSError(f"Cannot listen on {host} ({error.strerror}). Choose another --host.") from None
    bound = socket.socket(family, kind, protocol)
    # On Windows, SO_REUSEADDR would take a port from a running server.
    bound.setsockopt(socket.SOL_SOCKET, getattr(socket, "SO_EXCLUSIVEADDRUSE", socket.SO_REUSEADDR), 1)
    try:
        bound.bind(address)
    except OSError as error:
        bound.close()
        raise OSError(f"Cannot listen on port {port} of {host} ({error.strerror}). Choose another --port.") from None
    return bound


def run(application: Any, bound: socket.socket, greeting: str) -> None:
    """Print `greeting`, with the address in place of its `{}`, and serve. A signal lets the open requests finish."""
    import uvicorn

    server = uvicorn.Server(uvicorn.Config(application, log_level="warning", access_log=False, ws="none"))
    host, port = bound.getsockname()[:2]
    # uvicorn raises the signal again once it has stopped, and the default handler would make that a failure.
    before = signal.signal(signal.SIGTERM, server.handle_exit)
    # A full collection would otherwise walk all that the libraries have loaded, and hold up every request meanwhile.
    gc.freeze()
    try:
        bound.listen()
        print(greeting.format(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"), flush=True)
        server.run(sockets=[bound])
    finally:
        gc.unfreeze()
        signal.signal(signal.SIGTERM, before)
