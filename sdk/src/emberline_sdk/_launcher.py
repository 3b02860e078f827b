"""The entry point through which `opentelemetry-instrument` starts a program on this SDK."""

from emberline_sdk import configure


class Configurator:
    def configure(self, **_: object) -> None:
        configure()
