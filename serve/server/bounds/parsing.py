"""Limits on what a message may expand to, and where the work on it runs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from grpc import StatusCode

from serve.server.errors import ServingError

BYTES_OF_A_VALUE = 16  # in a reply, with its copies; or in a parsed message


class TooLargeError(ServingError):
    pass


@dataclass(frozen=True)
class Limits:
    bytes: int = 2**31 - 1
    values: int = 2**31 - 1  # numbers, strings and lists that are written one by one

    def check_bytes(self, size: int, what: str, code: StatusCode = StatusCode.RESOURCE_EXHAUSTED) -> None:
        if size > self.bytes:
            raise TooLargeError(code, f"{what} more than {self.bytes} bytes (--max_request_bytes)")

    def check_values(self, count: int) -> None:
        if count > self.values:
            raise TooLargeError(
                StatusCode.RESOURCE_EXHAUSTED,
                f"the request expands to more than {self.values} values (--max_request_values); send fewer, "
                "or send encoded images, or tensor_content over gRPC",
            )


NO_LIMITS, _SLIGHT = Limits(), Limits(2**20, 4096)


class Parser:
    """Slight work stays on the event loop. The rest takes turns on one thread, so its copies never add up."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._slight = Limits(min(limits.bytes, _SLIGHT.bytes), min(limits.values, _SLIGHT.values))
        self._thread = ThreadPoolExecutor(1)

    async def run[Parsed](self, size: int, work: Callable[[Limits], Parsed]) -> Parsed:
        """`work`, on `size` bytes, checks the limits that it is given before it spends anything."""
        if size <= _SLIGHT.bytes:
            try:
                return work(self._slight)
            except TooLargeError:
                pass
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, self.limits)
