"""Charges gRPC's messages to the budget while they arrive.

gRPC shows a message only once it is whole, whatever length it claims. So the kernel is asked how much each
connection has received, and what no finished message explains is charged to its oldest unfinished one.
"""

import asyncio
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from grpc import StatusCode

from serve.server.bounds.budget import Claim
from serve.server.errors import ServingError
from train.host.sockets import borrowed_socket, plain_address, sockets_on

_POLL_SECONDS = 0.005
_BYTES_RECEIVED = struct.Struct("128xQ")  # in Linux's tcp_info


@dataclass
class _Link:
    """A connection on which messages are arriving."""

    delivered: int = 0
    reads: dict[Claim, int] = field(default_factory=dict)  # each with the unexplained bytes at its start


class Uploads:
    def __init__(self, port: int, largest: int) -> None:
        self._port, self._largest = port, largest
        self._descriptors: dict[str, tuple[int, Any]] = {}  # with the socket's own form of the peer's address
        self._links: dict[str, _Link] = {}
        self._poll: asyncio.TimerHandle | None = None

    async def read(self, context: Any, claim: Claim) -> Any:
        """The call's next message, as bytes; or gRPC's EOF."""
        peer = unquote(context.peer()).partition(":")[2]
        link = self._links.setdefault(peer, _Link())
        link.reads[claim] = self._received(peer) - link.delivered
        self._poll = self._poll or asyncio.get_running_loop().call_later(_POLL_SECONDS, self._charge_all)
        try:
            async with claim.arriving():
                message = await context.read()
            link.delivered += len(message) if message else 0
            return message
        except ServingError:
            # Its bytes cannot be told from the others', but theirs are limited.
            floor = self._received(peer) - link.delivered - (len(link.reads) - 1) * self._largest
            link.reads = {each: max(start, floor) for each, start in link.reads.items()}
            raise
        finally:
            del link.reads[claim]
            if not link.reads:
                del self._links[peer]

    def hang_up(self, context_peer: str) -> None:
        """Nothing else frees a reply that the client does not take."""
        with suppress(OSError):
            if (descriptor := self._find(unquote(context_peer).partition(":")[2])) is not None:
                with borrowed_socket(descriptor) as connection:
                    connection.shutdown(socket.SHUT_RDWR)

    def _charge_all(self) -> None:
        for peer, link in self._links.items():
            if (oldest := next(iter(link.reads))).is_arriving:
                try:
                    oldest.hold(max(self._received(peer) - link.delivered - link.reads[oldest], 0))
                except ServingError as error:
                    is_alone = len(link.reads) == 1
                    busy = ServingError(StatusCode.UNAVAILABLE, "too many large requests at once; try again")
                    oldest.stop(error if is_alone else busy)
        loop = asyncio.get_running_loop()
        self._poll = loop.call_later(_POLL_SECONDS, self._charge_all) if self._links else None

    def _received(self, peer: str) -> int:
        with suppress(OSError, struct.error):
            if (descriptor := self._find(peer)) is not None:
                with borrowed_socket(descriptor) as connection:
                    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_RECEIVED.size)
                    return _BYTES_RECEIVED.unpack(info)[0]
        return 0

    def _find(self, peer: str) -> int | None:
        """None for a UNIX socket, and on other systems than Linux."""
        if not self._is_current(peer) and peer[-1:].isdecimal():
            self._descriptors = {}
            for connection in sockets_on(self._port):
                with suppress(OSError):
                    host, port = (address := connection.getpeername())[:2]
                    plain = plain_address(host)
                    name = f"[{plain}]:{port}" if plain.version == 6 else f"{plain}:{port}"
                    self._descriptors[name] = connection.fileno(), address
        return self._descriptors[peer][0] if peer in self._descriptors else None

    def _is_current(self, peer: str) -> bool:
        """A descriptor's number is used again once its connection has closed."""
        with suppress(OSError, KeyError), borrowed_socket(self._descriptors[peer][0]) as connection:
            return connection.getpeername() == self._descriptors[peer][1]
        return False
