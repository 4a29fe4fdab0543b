"""The Python client for async code. Each call runs in a worker thread, so both clients behave alike."""

from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from functools import partial, update_wrapper
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar

import anyio.to_thread

from gateway.client.results import Listed
from gateway.client.sdk import Keepgate
from tenants import limits

Given = ParamSpec("Given")
Returned = TypeVar("Returned")
Blocking = TypeVar("Blocking")
Wrapped = TypeVar("Wrapped", covariant=True)


class Wrapper(Protocol[Wrapped]):
    @property
    def blocking(self) -> Wrapped: ...


def in_thread(
    method: Callable[Concatenate[Blocking, Given], Returned],
) -> Callable[Concatenate[Wrapper[Blocking], Given], Coroutine[Any, Any, Returned]]:
    """A blocking method as a coroutine with the same signature."""

    async def call(self: Wrapper[Blocking], /, *args: Given.args, **kwargs: Given.kwargs) -> Returned:
        return await anyio.to_thread.run_sync(partial(method, self.blocking, *args, **kwargs))

    update_wrapper(call, method)
    return call


class AsyncKeepgate:
    """Takes what `Keepgate` takes."""

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | Callable[[], str] | None = None,
        tenant: str | None = None,
        agent: str | None = None,
        project: str | None = None,
        timeout: float = 30.0,
    ) -> None:
        self.blocking = Keepgate(
            url, token=token, tenant=tenant, agent=agent, project=project, timeout=timeout
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.blocking.close()

    close = in_thread(Keepgate.close)
    status = in_thread(Keepgate.status)
    retrieve = in_thread(Keepgate.retrieve)
    read = in_thread(Keepgate.read)
    stage = in_thread(Keepgate.stage)
    outcome = in_thread(Keepgate.outcome)
    call = in_thread(Keepgate.call)

    async def notes(self, path: str = "", *, tags: Sequence[str] = ()) -> AsyncIterator[Listed]:
        """The kept notes in a partition or a `partition/store`, newest first."""
        notes = self.blocking.notes(path, tags=tags)
        while page := await anyio.to_thread.run_sync(lambda: list(islice(notes, limits.PAGE))):
            for note in page:
                yield note
