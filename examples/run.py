"""`make run`: the server, and both versions of the example shop sending it profiles.

Arguments go to `emberline serve`. Ctrl-C stops everything.
"""

import re
import signal
import subprocess
import sys
from pathlib import Path

from shop import VERSIONS

HINT = """
The example service "shop" is running in versions 1.0 and 1.1; its first profiles arrive
within 10 seconds. Open {url} to see what made 1.1 slower. Ctrl-C stops everything.
"""


def main() -> int:
    command = [sys.executable, "-m", "emberline", "serve", *sys.argv[1:]]
    # In a session of its own, the server gets one signal, from here, and not Ctrl-C as well.
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: server.terminate())
    shops: list[subprocess.Popen[bytes]] = []
    try:
        for line in server.stdout or ():
            print(line, end="", flush=True)
            if not shops and (address := re.search(r"https?://\S+", line)):
                url = address.group()
                shop = [sys.executable, str(Path(__file__).with_name("shop.py")), "--server", url]
                shops = [subprocess.Popen([*shop, "--version", version]) for version in VERSIONS]
            if line.lstrip().startswith("auth"):
                print(HINT.format(url=url), flush=True)
    finally:
        for process in (*shops, server):
            process.terminate()
            process.wait()
    return server.returncode


if __name__ == "__main__":
    sys.exit(main())
