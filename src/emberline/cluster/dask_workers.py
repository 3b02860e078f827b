"""Runs tasks on a Dask cluster, and never waits for a worker or a scheduler that has gone quiet."""

import asyncio
import concurrent.futures
import logging
import pickle
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from distributed import Client

from emberline.cluster.placement import member_for
from emberline.model.cancel import Cancel
from emberline.model.errors import EmberlineError
from emberline.store.workers import NoWorkersError

logger = logging.getLogger("emberline.cluster")

_Result = TypeVar("_Result")

# Dask itself waits five minutes for a frozen worker.
_SILENT_SECONDS = 5
_LOOK_EVERY_SECONDS = 1
_TRIES = 3


class DaskWorkers:
    """`Workers`. It connects, and connects again, in the background."""

    def __init__(self, address: str, wide_bytes: int) -> None:
        self.address, self.wide_bytes = address, wide_bytes
        self.tasks = self.bytes_moved = 0  # so far
        self._client: Any = None
        self._answering: frozenset[str] = frozenset()
        self._looked = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._watching = self._loop.create_task(self._watch())
        self._thread = threading.Thread(target=self._run_loop, name="emberline-dask", daemon=True)
        self._thread.start()
        self._looked.wait(_SILENT_SECONDS)

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._watching.cancel)
        self._thread.join()

    def count(self) -> int:
        return len(self._answering)

    def place(self, key: str) -> str:
        worker = member_for(key, self._answering)
        if worker is None:
            raise NoWorkersError(f"no worker of {self.address} answers")
        return worker

    def run(
        self, tasks: Sequence[tuple[str, Callable[[], _Result]]], cancel: Cancel
    ) -> list[_Result]:
        for key, _ in tasks:
            self.place(key)
        # Pickled here, so that Dask neither searches a task nor unpacks it on the scheduler.
        jobs = [self._send(key, pickle.dumps(task, 5)) for key, task in tasks]
        running = [asyncio.run_coroutine_threadsafe(job, self._loop) for job in jobs]
        try:
            while concurrent.futures.wait(running, 0.1).not_done:
                cancel.check()
            results = [pickle.loads(one.result()) for one in running]
        finally:
            for one in running:
                one.cancel()
        for result in results:
            if isinstance(result, EmberlineError):
                raise result
        return results

    async def _send(self, key: str, task: bytes) -> bytes:
        for _ in range(_TRIES):
            client, worker = self._client, self.place(key)
            result = asyncio.create_task(_submit(client, worker, task))
            try:
                while not result.done() and worker in self._answering and client is self._client:
                    await asyncio.wait([result], timeout=0.2)
            finally:
                result.cancel()
            if result.done() and not result.cancelled():
                if result.exception():
                    logger.warning("a task failed on %s: %r", worker, result.exception())
                    break
                self.tasks += 1
                self.bytes_moved += len(task) + len(result.result())
                return result.result()
        raise NoWorkersError(f"the workers of {self.address} did not finish a task")

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._watching]))

    async def _watch(self) -> None:
        was_reached = True
        while True:
            client: Any = Client(  # type: ignore[no-untyped-call]
                self.address, asynchronous=True, set_as_default=False, timeout=_SILENT_SECONDS
            )
            try:
                await client
                was_reached, self._client = True, client
                await self._follow_workers(client)
            except Exception as error:
                if was_reached:
                    logger.warning(
                        "%s does not answer, so work stays here: %r", self.address, error
                    )
                was_reached = False
            finally:
                self._client, self._answering = None, frozenset()
                self._looked.set()
                with suppress(Exception):
                    await asyncio.wait_for(client.close(), _LOOK_EVERY_SECONDS)
            await asyncio.sleep(_LOOK_EVERY_SECONDS)

    async def _follow_workers(self, client: Any) -> None:
        """A worker answers if its last heartbeat keeps changing, whatever the clocks say."""
        heard: dict[str, tuple[float, float]] = {}
        while True:
            cluster = await asyncio.wait_for(
                client.scheduler.identity(n_workers=-1), _SILENT_SECONDS
            )
            now, before, heard = time.monotonic(), heard, {}
            for worker, facts in cluster["workers"].items():
                beat, at = before.get(worker, (None, now))
                heard[worker] = facts["last_seen"], at if beat == facts["last_seen"] else now
            answering = frozenset(
                one for one, (_, at) in heard.items() if now - at < _SILENT_SECONDS
            )
            if answering != self._answering:
                logger.info("Dask workers that answer: %d", len(answering))
            self._answering = answering
            self._looked.set()
            await asyncio.sleep(_LOOK_EVERY_SECONDS)


async def _submit(client: Any, worker: str, task: bytes) -> bytes:
    future = client.submit(emberline_task, task, workers=[worker], pure=False)
    try:
        return await future
    finally:
        future.release()


def emberline_task(task: bytes) -> bytes:
    """What a worker runs. An expected failure is a result like any other."""
    try:
        result = pickle.loads(task)()
    except EmberlineError as error:
        result = error
    return pickle.dumps(result, 5)
