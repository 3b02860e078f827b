"""`make run`: the server, both versions of the example shop, and the shop's customers.

Arguments go to `emberline serve`. Ctrl-C stops everything.
"""

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from customers import visit
from shop import VERSIONS

HINT = """
The example service "shop" runs in versions 1.0 and 1.1, and sends its first profiles, spans and
logs within 10 seconds. Open {url} to see what made 1.1 slower, and why one
checkout in twenty is slow. Ctrl-C stops everything.
"""


def start(running: ExitStack, *arguments: str, **variables: str) -> subprocess.Popen[str]:
    """In a session of its own, a process gets one signal, from here, and not Ctrl-C as well."""
    # The shop must talk to this server alone, whatever the shell has set for other programs.
    ours = ("OTEL_", "PYROSCOPE_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    process = subprocess.Popen(
        [sys.executable, *arguments],
        env=kept | variables,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    running.enter_context(process)
    running.callback(process.terminate)
    return process


def open_shops(running: ExitStack, url: str) -> dict[str, str]:
    """The address of each version."""
    shop = str(Path(__file__).with_name("shop.py"))
    variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "no_proxy": "*", "NO_PROXY": "*"}
    shops = {name: start(running, shop, "--version", name, **variables) for name in VERSIONS}
    addresses = {name: next(one.stdout or iter(()), "").strip() for name, one in shops.items()}
    if not all(addresses.values()):
        sys.exit("The example shop did not start.")
    return addresses


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    # The shops stop first, so that the server gets what they still hold.
    with suppress(KeyboardInterrupt), ExitStack() as running:
        server = start(running, "-m", "emberline", "serve", *sys.argv[1:])
        url = ""
        for line in server.stdout or ():
            print(line, end="", flush=True)
            if not url and (address := re.search(r"https?://\S+", line)):
                url = address.group()
            if line.lstrip().startswith("auth"):
                threading.Thread(target=visit, args=[open_shops(running, url)], daemon=True).start()
                print(HINT.format(url=url), flush=True)
        server.wait()
    return server.returncode


if __name__ == "__main__":
    sys.exit(main())
