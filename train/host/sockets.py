"""Reaches the sockets that a native library has opened in this process. It finds them on Linux only."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

type Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@contextmanager
def borrowed_socket(descriptor: int) -> Iterator[socket.socket]:
    """It stays open, and its owner's."""
    borrowed = socket.socket(fileno=descriptor)
    try:
        yield borrowed
    finally:
        borrowed.detach()


def sockets_on(port: int) -> Iterator[socket.socket]:
    """The TCP sockets with this local port, each borrowed until the next is asked for."""
    with suppress(FileNotFoundError):
        for descriptor in [int(path.name) for path in Path("/proc/self/fd").iterdir()]:
            with suppress(OSError), borrowed_socket(descriptor) as found:
                is_tcp = (
                    found.family in (socket.AF_INET, socket.AF_INET6) and found.type == socket.SOCK_STREAM
                )
                if is_tcp and found.getsockname()[1] == port:
                    yield found


def plain_address(host: str) -> Address:
    """An IPv6 socket shows an IPv4 peer in IPv6's form."""
    address = ipaddress.ip_address(host.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address
