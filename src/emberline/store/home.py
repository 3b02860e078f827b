"""Where a store keeps its blocks and manifests: a folder, or a bucket."""

import os
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import orjson

from emberline.model.errors import DamagedError, InputError
from emberline.store.budget import Budget
from emberline.store.options import FORMAT_VERSION

MARKER = "store.json"


class InUseError(InputError):
    """Another process has the store open."""


class Home(Protocol):
    """What is written is durable on return. Failures are OSErrors."""

    name: str  # for messages
    salt: int  # random; the store's identity, which its backups share
    writers: int  # how many blocks are worth writing at once

    def write_block(self, block: str, files: Iterable[tuple[str, bytes | memoryview]]) -> None: ...
    def read_block(self, block: str, name: str, sizes: Mapping[str, int], cache: Budget) -> bytes:
        """One of a block's files, given the sizes of them all."""

    def remove_blocks(self, blocks: Sequence[str]) -> None: ...
    def block_ids(self) -> list[str]: ...

    def write_manifest(self, number: int, data: bytes) -> None:
        """Raises FileExistsError if another process has written it."""

    def read_manifest(self, number: int) -> bytes: ...
    def remove_manifests(self, numbers: Sequence[int]) -> None: ...
    def manifest_numbers(self) -> list[int]: ...

    def free_bytes(self) -> int | None:
        """None if there is no end to it."""

    def check_owner(self) -> None:
        """Raises if the store was given to another catalog. Called before anything is removed."""


def new_block_id(created: int) -> str:
    return f"{created // 1_000_000:012x}{os.urandom(6).hex()}"


def new_marker(salt: int | None = None) -> bytes:
    salt = secrets.randbits(64) if salt is None else salt
    return orjson.dumps({"format": FORMAT_VERSION, "salt": f"{salt:016x}"}) + b"\n"


def salt_in(marker: bytes, store: str) -> int:
    """Raises if the store's format is newer than ours."""
    try:
        fields = orjson.loads(marker)
        if fields["format"] <= FORMAT_VERSION:
            return int(fields["salt"], 16)
    except (ValueError, KeyError, TypeError):
        raise DamagedError(f"{store}/{MARKER} is damaged") from None
    raise InputError(
        f"{store} has format version {fields['format']}, and this Emberline reads up to "
        f"{FORMAT_VERSION}: upgrade Emberline. Nothing was changed."
    )
