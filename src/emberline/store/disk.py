"""Every change that the store makes to its files, the catalog apart. Tests make each one fail."""

import os
import shutil
import sys
from pathlib import Path

if sys.platform == "darwin":
    import fcntl

    def _sync(descriptor: int) -> None:
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # its fsync stops at the drive's cache

else:
    _sync = os.fsync


class Disk:
    """Nothing is durable until `sync` of the file, nor a name until `sync` of its folder."""

    def write(self, path: Path, data: bytes | memoryview, *, append: bool = False) -> None:
        with path.open("ab" if append else "wb") as file:
            file.write(data)

    def sync(self, path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)

    def make_folder(self, path: Path) -> None:
        path.mkdir(exist_ok=True)

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def free_bytes(self, path: Path) -> int:
        return shutil.disk_usage(path).free

    def publish(self, path: Path, data: bytes) -> None:
        """Durably give a file its content, all or nothing."""
        temporary = path.with_suffix(".tmp")
        self.write(temporary, data)
        self.sync(temporary)
        self.rename(temporary, path)
        self.sync(path.parent)
