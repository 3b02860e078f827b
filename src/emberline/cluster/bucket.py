"""A store's objects in S3."""

import errno
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from emberline.model.errors import InputError, UnavailableError
from emberline.model.limits import MIB
from emberline.store.budget import Budget

# A smaller block is one object, for a request costs more than its bytes.
PACKED_BELOW = 4 * MIB
_QUICK_BYTES = 16 * MIB
_LISTERS = 32


class SupersededError(UnavailableError):
    """Another catalog has taken the bucket over."""


class Bucket:
    """A Home. The address and the credentials come from the `AWS_*` variables."""

    writers = 8

    def __init__(self, url: str) -> None:
        self.name = url.rstrip("/")
        self.salt = self.epoch = 0  # set once it is attached to a catalog
        self._quick, self._patient = (_connect(self.name, seconds) for seconds in (10, 300))

    def __reduce__(self) -> tuple[object, tuple[str]]:
        """A worker connects by itself: no credential is sent to it."""
        return _of_this_process, (self.name,)

    def get(self, key: str, size: int = 0) -> bytes:
        with self._translating_errors(key):
            return bytes(obstore.get(self._client(size), key).bytes())

    def put(self, key: str, data: bytes, *, if_absent: bool = False) -> None:
        mode: Any = "create" if if_absent else "overwrite"
        with self._translating_errors(key):
            obstore.put(self._client(len(data)), key, data, mode=mode, use_multipart=False)

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            with self._translating_errors(keys[0]):
                obstore.delete(self._quick, keys)

    def sizes(self, folder: str) -> dict[str, int]:
        """Of the objects in a folder and below, by their keys within it."""
        with self._translating_errors(folder):
            return {
                found["path"].removeprefix(folder + "/"): found["size"]
                for page in obstore.list(self._quick, folder or None, chunk_size=1000)
                for found in page
            }

    def write_block(self, block: str, files: Iterable[tuple[str, bytes | memoryview]]) -> None:
        held: dict[str, bytes | memoryview] = {}
        size = 0
        for name, data in files:
            held[name] = data
            size += len(data)
            while size >= PACKED_BELOW and held:
                name, data = held.popitem()
                self.put(f"blocks/{block}/{name}.parquet", bytes(data))
        if held:
            self.put(f"blocks/{block}/packed", b"".join(held[name] for name in sorted(held)))

    def read_block(self, block: str, name: str, sizes: Mapping[str, int], cache: Budget) -> bytes:
        if sum(sizes.values()) >= PACKED_BELOW:
            return self.get(f"blocks/{block}/{name}.parquet", sizes[name])
        key = f"blocks/{block}/packed"
        packed = cache.cached_value((block, key), lambda: memoryview(self.get(key)))
        start = sum(size for other, size in sizes.items() if other < name)
        return bytes(packed[start : start + sizes[name]])

    def remove_blocks(self, blocks: Sequence[str]) -> None:
        with ThreadPoolExecutor(_LISTERS, "emberline-list") as pool:
            for start in range(0, len(blocks), 1000):
                folders = [f"blocks/{block}" for block in blocks[start : start + 1000]]
                listed = zip(folders, pool.map(self.sizes, folders), strict=True)
                self.delete([f"{folder}/{name}" for folder, names in listed for name in names])

    def block_ids(self) -> list[str]:
        return sorted({key.partition("/")[0] for key in self.sizes("blocks")})

    def write_manifest(self, number: int, data: bytes) -> None:
        self.put(_manifest(number), data, if_absent=True)

    def read_manifest(self, number: int) -> bytes:
        return self.get(_manifest(number))

    def remove_manifests(self, numbers: Sequence[int]) -> None:
        self.delete(list(map(_manifest, numbers)))

    def manifest_numbers(self) -> list[int]:
        return [int(name.removesuffix(".jsonl")) for name in self.sizes("manifests")]

    def free_bytes(self) -> None:
        return None

    def check_owner(self) -> None:
        try:
            self.get(owner_key(self.epoch + 1))
        except FileNotFoundError:
            return
        raise SupersededError(f"{self.name} now has another catalog; restart this server")

    def _client(self, size: int) -> S3Store:
        return self._quick if size <= _QUICK_BYTES else self._patient

    @contextmanager
    def _translating_errors(self, key: str) -> Iterator[None]:
        where = f"{self.name}/{key}"
        try:
            yield
        except FileNotFoundError:
            raise FileNotFoundError(errno.ENOENT, f"{where} is missing") from None
        except AlreadyExistsError:
            raise FileExistsError(errno.EEXIST, f"{where} exists") from None
        except BaseError as error:
            cause = " ".join(str(error).partition("\n\nDebug source")[0].split())
            raise OSError(f"{where}: {cause}") from None


def owner_key(epoch: int) -> str:
    return f"owners/{epoch:010}.json"


def _manifest(number: int) -> str:
    return f"manifests/{number:020}.jsonl"


def _connect(url: str, seconds: int) -> S3Store:
    try:
        return S3Store.from_url(
            url,
            client_options={
                "allow_http": True,  # only ever if the endpoint that was given starts with it
                "connect_timeout": timedelta(seconds=2),
                "timeout": timedelta(seconds=seconds),
            },
            # A client is waiting, and all other work is tried again anyway.
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=3)},
        )
    except (BaseError, ValueError) as error:
        raise InputError(f"{url}: {str(error).splitlines()[0]}") from None


@cache
def _of_this_process(url: str) -> Bucket:
    return Bucket(url)
