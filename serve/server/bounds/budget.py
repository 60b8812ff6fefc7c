"""One budget of bytes for all requests, from the first byte of each to its answer."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from grpc import StatusCode

from serve.server.errors import ServingError

_OVERHEAD = 2**16  # what the transport may buffer for any call
_KEPT_FOR_SMALL = 1 / 8  # of the budget; a request is small if several fit in there
_FLAG = "--max_held_request_bytes"


class Budget:
    """Only the event loop may use it."""

    def __init__(self, limit: int, transfer_seconds: float) -> None:
        self.limit, self.transfer_seconds = limit, transfer_seconds
        self.used = 0
        self.arriving: dict[Claim, Callable[[ServingError], None]] = {}  # each with the way to stop it

    def make_room(self, asker: Claim, size: int) -> None:
        """For `asker` to hold `size`. Uploads that have held the most for the longest give way."""
        reserve = int(self.limit * _KEPT_FOR_SMALL)
        ceiling = self.limit - (reserve if 4 * size > reserve else 0)
        if size > ceiling:
            message = f"the request needs over {ceiling} bytes of memory; send less, or raise {_FLAG}"
            raise ServingError(StatusCode.RESOURCE_EXHAUSTED, message)
        while self.used - asker.bytes + size > ceiling:
            now = time.monotonic()
            victim = max((asker, *self.arriving), key=lambda claim: claim.bytes * (now - claim.started))
            error = ServingError(StatusCode.UNAVAILABLE, f"the server is full ({_FLAG}); try again shortly")
            if victim is asker:
                raise error
            victim.stop(error)


class Claim:
    """One request's share."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self.bytes, self.started = budget, 0, time.monotonic()

    def hold(self, size: int) -> None:
        """In place of what it held before. Raises a ServingError if there is no room."""
        size += _OVERHEAD
        if size > self.bytes:
            self._budget.make_room(self, size)
        self._budget.used += size - self.bytes
        self.bytes = size

    def release(self) -> None:
        self._budget.arriving.pop(self, None)
        self._budget.used -= self.bytes
        self.bytes = 0

    @property
    def is_arriving(self) -> bool:
        return self in self._budget.arriving

    def stop(self, reason: ServingError) -> None:
        """Ends an upload that is arriving."""
        self._budget.arriving[self](reason)
        self.release()

    @asynccontextmanager
    async def arriving(self) -> AsyncIterator[None]:
        """Within it, a ServingError ends an upload that takes too long or has to give way."""
        code, message = StatusCode.DEADLINE_EXCEEDED, "the request did not arrive in --transfer_timeout_in_ms"

        def stop(reason: ServingError) -> None:
            nonlocal code, message
            if not deadline.expired():
                code, message = reason.code, str(reason)
                deadline.reschedule(0)

        self.hold(0)
        try:
            async with asyncio.timeout(self._budget.transfer_seconds) as deadline:
                self._budget.arriving[self] = stop
                yield
        except TimeoutError:
            raise ServingError(code, message) from None
        finally:
            self._budget.arriving.pop(self, None)
