"""HTTP connections: how many there may be, and what one may send before its request reaches a handler."""

import asyncio
from typing import Any

from aiohttp import StreamReader, web

from serve.server.bounds.budget import Budget, Claim
from serve.server.errors import ServingError

_IDLE_SECONDS = 620  # longer than load balancers keep theirs
_HEADER_SECONDS = 10
_BUFFER_BYTES = 2**16


class Connection(web.RequestHandler):
    def __init__(self, server: Server) -> None:
        super().__init__(
            server,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            auto_decompress=False,
            keepalive_timeout=_IDLE_SECONDS,
            read_bufsize=_BUFFER_BYTES,
        )
        self._server = server
        self._body: StreamReader | None = None  # of the latest request
        self._headers = Claim(server.budget)
        self._header_bytes = 0
        self._deadline: asyncio.TimerHandle | None = None
        self.is_answering = False  # a request has arrived whole

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._await_header()
        self._server.admit(self)

    def connection_lost(self, error: BaseException | None) -> None:
        self._forget_headers()
        self._server.open.pop(self, None)
        super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        if self._body is None or self._body.is_eof():
            self._await_header()
            self._header_bytes += len(data)
            self._server.budget.arriving[self._headers] = self.drop
            try:
                self._headers.hold(self._header_bytes)
            except ServingError:
                return self.drop()
        return super().data_received(data)

    def begin(self, request: web.BaseRequest) -> None:
        """A handler has taken over the request, and its claim will pay for the body."""
        self._body = request.content
        self._forget_headers()
        self._server.open[self] = self._server.open.pop(self, None)

    def drop(self, _reason: object = None) -> None:
        self._server.open.pop(self, None)
        if self.transport:
            self.transport.abort()

    def _await_header(self) -> None:
        if not self._deadline:
            self._headers = Claim(self._server.budget)
            seconds = min(_HEADER_SECONDS, self._server.budget.transfer_seconds)
            self._deadline = asyncio.get_running_loop().call_later(seconds, self._expire)

    def _expire(self) -> None:
        if self.is_answering:  # the header waits behind that request
            self._deadline = asyncio.get_running_loop().call_later(_HEADER_SECONDS, self._expire)
        else:
            self.drop()

    def _forget_headers(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._headers.release()
        self._deadline, self._header_bytes = None, 0


class Server(web.Server):
    def __init__(self, handler: Any, budget: Budget, most_connections: int) -> None:
        super().__init__(handler, handler_cancellation=True)
        self.budget, self._most = budget, most_connections
        self.open: dict[Connection, None] = {}  # the one that has been quiet for longest comes first

    def __call__(self) -> Connection:
        return Connection(self)

    def admit(self, connection: Connection) -> None:
        """At the limit, one that is idle or still sending makes room, so that none can lock others out."""
        self.open[connection] = None
        if len(self.open) > self._most:
            next(each for each in self.open if not each.is_answering).drop()
