"""Burns CPU and memory under pyroscope-io, 1.x or 0.8, until it is killed: busy.py URL TOKEN."""

import inspect
import sys

import pyroscope

kept = []


def hot_function():
    total = 0
    for number in range(300_000):
        total += number * number
    return total


def allocate():
    kept.append([bytes(20_000) for _ in range(50)])
    del kept[:-20]


url, token = sys.argv[1:]
is_current = "mem_enabled" in inspect.signature(pyroscope.configure).parameters
pyroscope.configure(
    application_name="busy.python",
    server_address=url,
    basic_auth_username="anyone",
    basic_auth_password=token,
    tags={"region": "north"},
    **({"upload_interval": 1, "mem_enabled": True} if is_current else {}),
)
while True:
    with pyroscope.tag_wrapper({"endpoint": "checkout"}):
        hot_function()
    allocate()
