"""A disk that can fail at any step, and can lose all that was not made durable."""

import errno
import shutil
from typing import ClassVar

from emberline.store.disk import Disk


class Crash(BaseException):
    """The process is gone: no handler may count on running."""


class _File:
    durable = b""


class FaultyDisk(Disk):
    """Writes for real, and keeps a model of what a power cut would leave.

    From step `fail_at` on: "crash" and "full" fail until `mend`; "error" fails that step alone.
    SQLite's own files are taken to be durable at each commit; `step` is called around those.
    """

    of: ClassVar = {}  # by root

    def __init__(self, root):
        self.of[root] = self
        self.root = root
        self.steps = 0
        self.free = 1 << 40
        self.mend()
        self._files = {}
        self._durable_names = {}  # by folder: {name: _File, or None for a folder}

    def fail(self, fault, after):
        self.fault, self.fail_at = fault, self.steps + after

    def mend(self):
        self.fault = self.fail_at = None

    def step(self, needs_room=True):
        self.steps += 1
        if self.fault is None or self.steps <= self.fail_at:
            return
        if self.fault == "crash":
            raise Crash
        if self.fault == "full" and needs_room:
            raise OSError(errno.ENOSPC, "No space left on device")
        if self.fault == "error" and self.steps == self.fail_at + 1:
            raise OSError(errno.EIO, "Input/output error")

    def write(self, path, data, *, append=False):
        is_first_fault = self.steps == self.fail_at
        try:
            self.step()
        except BaseException:
            if not is_first_fault:
                raise
            self._files.setdefault(path, _File())
            super().write(path, data[: len(data) * 2 // 3], append=append)
            raise
        self._files.setdefault(path, _File())
        super().write(path, data, append=append)

    def sync(self, path):
        self.step()
        if path.is_file():
            self._files[path].durable = path.read_bytes()
        elif path.is_relative_to(self.root):
            self._durable_names[path] = {
                child.name: self._files.get(child)
                for child in path.iterdir()
                if child.is_dir() or child in self._files
            }

    def make_folder(self, path):
        self.step()
        super().make_folder(path)

    def rename(self, source, target):
        self.step()
        super().rename(source, target)
        self._files[target] = self._files.pop(source)

    def remove(self, path):
        self.step(needs_room=False)
        super().remove(path)
        self._files.pop(path, None)

    def free_bytes(self, path):
        return self.free

    def cut_power(self):
        for child in self.root.iterdir():
            if child.is_dir():
                shutil.rmtree(child)
            elif child in self._files:
                child.unlink()
        self._files = {}
        self._restore(self.root)

    def _restore(self, folder):
        for name, file in self._durable_names.get(folder, {}).items():
            if file is None:
                (folder / name).mkdir()
                self._restore(folder / name)
            else:
                (folder / name).write_bytes(file.durable)
                self._files[folder / name] = file
