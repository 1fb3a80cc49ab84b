"""Cohort scheduling: the requests that arrive together pass through each stage of the request path together.

The whole path overflows the CPU's instruction cache and branch predictor, and one stage of it does not.
"""

import asyncio
from collections import deque
from collections.abc import Coroutine, Generator
from types import coroutine
from typing import Any

#: The scope field under which the server stores its `CohortRunner`.
COHORT_SCOPE_FIELD = "shannon_mock.cohort"

_STAGE_END = object()

type _RequestCoroutine = Coroutine[Any, Any, None]


@coroutine
def end_stage() -> Generator[object]:
    """Let the rest of the cohort reach this point. Await it only while `CohortRunner.is_interleaving`."""
    yield _STAGE_END


class CohortRunner:
    """Runs the coroutines that are submitted in one iteration of the event loop in a shared task.

    The first that waits for anything keeps that task, to which its timeouts are bound, and each of the others gets
    its own. The coroutines must not raise.
    """

    def __init__(self, tasks: set[asyncio.Task[None]]) -> None:
        #: Holds each task until it is done.
        self._tasks = tasks
        self._submitted: deque[_RequestCoroutine] = deque()
        #: True while the running coroutine shares its task with others.
        self.is_interleaving = False

    def submit(self, request: _RequestCoroutine) -> None:
        if not self._submitted:
            self._create_task(self._run_cohort())
        self._submitted.append(request)

    def _create_task(self, request: _RequestCoroutine) -> None:
        task = asyncio.create_task(request)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _run_cohort(self) -> None:
        cohort, self._submitted = self._submitted, deque()
        while cohort:
            request = cohort.popleft()
            self.is_interleaving = bool(cohort)
            try:
                awaited = request.send(None)
            except StopIteration:
                continue
            finally:
                self.is_interleaving = False
            if awaited is _STAGE_END:
                cohort.append(request)
                continue
            while cohort:
                self._create_task(cohort.popleft())
            await _resume_coroutine(request, awaited)


@coroutine
def _resume_coroutine(request: Any, awaited: object) -> Generator[object]:
    """Pass `awaited`, which the coroutine `request` has yielded, to the current task, and then delegate to it."""
    while True:
        try:
            yield awaited
        except BaseException as error:
            try:
                awaited = request.throw(error)
            except StopIteration:
                return
        else:
            yield from request
            return
