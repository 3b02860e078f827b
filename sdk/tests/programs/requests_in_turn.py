"""Requests that share threads in every way. The argument names the way.

The request "red" runs only `red`, and "blue" only `blue`. No request runs `nobody`.
"""

import asyncio
import contextvars
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from opentelemetry import context, trace

import emberline_sdk

telemetry = emberline_sdk.configure()
tracer = trace.get_tracer(__name__)
TURNS = 1000
TRIES = 8  # on a starved machine, a request may stay untied


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def red(seconds=0.0003):
    burn(seconds)


def blue(seconds=0.0003):
    burn(seconds)


def nobody(seconds=0.0003):
    burn(seconds)


async def take_turns(work):
    for _ in range(TURNS):
        work()
        await asyncio.sleep(0)


async def request(work):
    with tracer.start_as_current_span(work.__name__), tracer.start_as_current_span("child"):
        await asyncio.create_task(take_turns(work))


async def interleave():
    loop = asyncio.get_running_loop()

    def callback():
        nobody()
        loop.call_later(0.001, callback)

    callback()
    await asyncio.gather(request(red), request(blue), take_turns(nobody))


def on_asyncio():
    asyncio.run(interleave())


def on_uvloop():
    import uvloop

    uvloop.run(interleave())


def back_to_back():
    for _ in range(TURNS):
        for work in (red, blue):
            with trace.use_span(tracer.start_span(work.__name__), end_on_exit=True):
                work()
        nobody()


def in_pools():
    import anyio.to_thread

    async def offload(work, to_thread):
        with tracer.start_as_current_span(work.__name__):
            await asyncio.sleep(0)
            for _ in range(TURNS // 10):
                await to_thread(work, 0.003)

    async def main():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(pool := ThreadPoolExecutor(1))
        await offload(red, asyncio.to_thread)
        pool.submit(nobody, 0.1).result()
        await offload(blue, anyio.to_thread.run_sync)
        await anyio.to_thread.run_sync(nobody, 0.1)

    asyncio.run(main())


def left_behind():
    """Spans that stay current where their request no longer runs."""

    def abandon():
        context.attach(trace.set_span_in_context(tracer.start_span("red")))
        red(0.03)

    def step_outside():
        token = context.attach(context.Context())
        nobody(0.01)
        context.detach(token)

    for _ in range(TRIES):
        for target in (abandon, lambda: nobody(0.02)):  # the second thread gets the first one's id
            thread = threading.Thread(target=target)
            thread.start()
            thread.join()

        with tracer.start_as_current_span("blue") as span, ThreadPoolExecutor(1) as pool:
            child = tracer.start_as_current_span("child")
            pool.submit(contextvars.copy_context().run, child.__enter__).result()
            pool.submit(nobody, 0.02).result()
            pool.submit(contextvars.copy_context().run, step_outside).result()
            pool.submit(nobody, 0.02).result()
            step_outside()
            blue(0.03)
            span.end()
            nobody(0.02)


def forked():
    with tracer.start_as_current_span("open across the fork"):
        child = os.fork()
        if not child:
            nobody(0.1)
    work = red if child else blue
    for _ in range(TRIES):
        with tracer.start_as_current_span(work.__name__):
            work(0.03)
        nobody(0.01)
    if child:
        assert os.waitpid(child, 0)[1] == 0


globals()[sys.argv[1]]()
