"""Lets only the cluster's own addresses reach a worker's port.

TensorFlow's server listens on every interface and runs whatever it is sent. Linux lets a process attach a
packet filter to its own socket, with no privilege.
"""

import ctypes
import socket
import struct
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from train.host.commands import UserError
from train.host.sockets import Address, plain_address, sockets_on

_ATTACH_FILTER = 26
# Classic BPF, from linux/filter.h. Loads count from the start of the IP header.
_LOAD_BYTE, _LOAD_WORD, _SHIFT_RIGHT, _JUMP_IF_EQUAL, _RETURN = 0x30, 0x20, 0x74, 0x15, 0x06
_IP_HEADER, _SOURCE_AT = 2**32 - 0x100000, {4: 12, 6: 8}
_PASS, _DROP = 2**32 - 1, 0
_INSTRUCTION = struct.Struct("HBBI")
_WAITING_TO_BE_ACCEPTED = struct.Struct("24xI")  # in a listener's tcp_info
_LOOKUP_SECONDS, _POLL_SECONDS, _SETTLING_SECONDS = 1.0, 0.05, 10.0

WAY_OUT = "if only the workers can reach this network, say so with -o closed_network=true"


class Firewall:
    def __init__(self, addresses: list[str], port: int) -> None:
        """`addresses` are HOST:PORT. Make it before the server."""
        if sys.platform != "linux":
            raise _refusal("this is not Linux")
        self._port = port
        self._known: dict[str, set[Address]] = {
            each.rpartition(":")[0].strip("[]"): set() for each in addresses
        }
        self._look_up()

    def raise_around_server(self) -> None:
        """Call when the server has its port, and before it starts to answer."""
        try:
            self._attach()
            self._expel_early_callers()
        except OSError as error:
            raise _refusal(error.strerror or str(error)) from None
        threading.Thread(target=self._follow_names, daemon=True).start()

    @property
    def _allowed(self) -> set[Address]:
        return set().union(*self._known.values())

    def _look_up(self) -> None:
        """A name that does not resolve just now keeps its last addresses."""
        with ThreadPoolExecutor(16) as pool:
            found = dict(zip(self._known, pool.map(_sources_of, self._known), strict=True))
        self._known = {host: found[host] or before for host, before in self._known.items()}

    def _follow_names(self) -> None:
        attached = self._allowed
        with suppress(RuntimeError):  # the process is ending
            while True:
                time.sleep(_LOOKUP_SECONDS)
                self._look_up()
                if self._allowed != attached:
                    with suppress(OSError):  # the last filter stays
                        self._attach()
                        attached = self._allowed

    def _attach(self) -> None:
        """A connection inherits the filter that its listener had."""
        instructions = [_INSTRUCTION.pack(*each) for each in _program(self._allowed)]
        code, listeners = ctypes.create_string_buffer(b"".join(instructions)), 0
        option = struct.pack("HP", len(instructions), ctypes.addressof(code))
        for found in sockets_on(self._port):
            if _listens(found):
                found.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, option)
                listeners += 1
        if not listeners:
            raise OSError("its socket was not found in /proc")

    def _expel_early_callers(self) -> None:
        """The port was open for a moment, and what was sent then would be answered at the start."""
        deadline, quiet_rounds = time.monotonic() + _SETTLING_SECONDS, 0
        while quiet_rounds < 2:
            if time.monotonic() > deadline:
                raise OSError("a connection from before the filter does not close")
            quiet_rounds += 1
            for found in sockets_on(self._port):
                if not _listens(found):
                    quiet_rounds = 0
                    with suppress(OSError):
                        found.shutdown(socket.SHUT_RDWR)
                elif _backlog(found):
                    quiet_rounds = 0
            time.sleep(_POLL_SECONDS)


def _sources_of(host: str) -> set[Address]:
    """The addresses from which the worker on `host` may call."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except OSError, UnicodeError:
        return set()
    addresses = {plain_address(str(each[4][0])) for each in found}
    # Calls to any of 127.0.0.0/8 come from its first address.
    is_local = any(each.version == 4 and each.is_loopback for each in addresses)
    return addresses | ({plain_address("127.0.0.1")} if is_local else set())


def _program(allowed: Iterable[Address]) -> Iterator[tuple[int, int, int, int]]:
    """A block for each address, which passes the packet or else jumps to the next block."""
    for address in allowed:
        words = [word for (word,) in struct.iter_unpack(">I", address.packed)]
        yield _LOAD_BYTE, 0, 0, _IP_HEADER
        yield _SHIFT_RIGHT, 0, 0, 4
        yield _JUMP_IF_EQUAL, 0, 2 * len(words) + 1, address.version
        for index, word in enumerate(words):
            yield _LOAD_WORD, 0, 0, _IP_HEADER + _SOURCE_AT[address.version] + 4 * index
            yield _JUMP_IF_EQUAL, 0, 2 * (len(words) - index) - 1, word
        yield _RETURN, 0, 0, _PASS
    yield _RETURN, 0, 0, _DROP


def _listens(found: socket.socket) -> bool:
    return bool(found.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN))


def _backlog(listener: socket.socket) -> int:
    info = listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _WAITING_TO_BE_ACCEPTED.size)
    return _WAITING_TO_BE_ACCEPTED.unpack(info)[0]


def _refusal(cause: str) -> UserError:
    return UserError(
        "whoever reaches a worker's port can run code, and this one cannot be closed to strangers "
        f"({cause}); "
        f"{WAY_OUT}"
    )
