"""The `pyroscope-io` sampler, and what ties its samples to requests."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from emberline_sdk import _settings
from emberline_sdk._diagnostics import logger
from emberline_sdk._export.exporter import SettingError

if TYPE_CHECKING:
    from emberline_sdk._profile.sampler import Sampler


def start_sampler(resource: Mapping[str, str]) -> "Sampler | None":
    """By default it runs if it is installed. Nothing more is imported if it does not."""
    chosen = _settings.text("OTEL_PROFILES_EXPORTER").lower()
    if chosen == "none" or not (chosen or find_spec("pyroscope")):
        return None
    try:
        if chosen not in ("", "pyroscope"):
            raise SettingError("OTEL_PROFILES_EXPORTER must be pyroscope or none")
        from emberline_sdk._profile.sampler import Sampler

        return Sampler(resource)
    except ModuleNotFoundError as error:
        logger.error("profiles will not be sent: %s: install emberline-sdk[profile]", error)
    except Exception as error:
        logger.error("profiles will not be sent: %s", error)
    return None
