"""Listening on loopback."""

import errno
import os
import socket

import uvicorn

from dcrawl.api.workspace.root import Root
from dcrawl.errors import UsageError
from dcrawl.web.app import workspace
from dcrawl.web.guard import Keys

USUAL_PORT = 8730
_LAST_SECONDS = 2  # for the requests that are open when it is told to stop


class WorkspaceServer:
    """Takes its port when it is made, so that its address can be opened at once."""

    def __init__(self, root: Root, port: int | None = None) -> None:
        """Without a `port`, the usual one or else any that is free."""
        self.keys = Keys()
        self._socket = _listening(port)
        self.origin = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            workspace(root, self.keys),
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,  # It would have the token.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_LAST_SECONDS,
        )
        self._server = uvicorn.Server(config)

    def address(self, token: str | None = None) -> str:
        return f"{self.origin}/?token={token or self.keys.token}"

    def serve(self) -> None:
        """Until a signal, or `stop`."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def _listening(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listening(0)
        cause = os.strerror(error.errno or 0).lower()
        raise UsageError(f"cannot listen on port {port or USUAL_PORT}: {cause}; choose another with --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply's body waits for an ACK
    return listener
