"""Where a copy goes: a file that appears whole or not at all, or a stream."""

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TypeAlias, cast

from lludp.capture.parts import Part, StrPath
from lludp.errors import ExportError, OptionError
from lludp.output.files import cannot_write

Output: TypeAlias = StrPath | IO[bytes] | io.BufferedIOBase
"""A file, "-" for standard output, or an open binary file."""

_Compressing: TypeAlias = Callable[[IO[bytes]], AbstractContextManager[IO[bytes]]]
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_COMPRESSING: dict[str, _Compressing] = {
    # gzip would note the file's name and the time.
    ".gz": lambda file: import_module("gzip").GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": lambda file: import_module("bz2").open(file, "wb"),
    ".xz": lambda file: import_module("lzma").open(file, "wb"),
    ".zst": lambda file: import_module(_ZSTD).open(file, "wb"),
    ".lz4": lambda file: import_module("lz4.frame").open(file, "wb"),
}


class Target:
    """Making one checks all that can be known before a long read."""

    def __init__(self, output: Output, parts: list[Part], typed: list[StrPath]) -> None:
        self._path: Path | None = None
        if isinstance(output, str | os.PathLike) and os.fspath(output) != "-":
            self._path = Path(output)
            name = self._path.name
        else:
            self._stream = _binary_stream(output)
            name = str(getattr(self._stream, "name", ""))
        suffixes = Path(name.lower()).suffixes
        self.pcapng = ".pcapng" in suffixes[-2:]
        self._compressing = _COMPRESSING.get("".join(suffixes[-1:]), nullcontext)
        inputs = {_identity(each) for each in (*(part.origin for part in parts), *typed)}
        # Resolved, a path may lead through a folder that is still to be made.
        place = self._stream if self._path is None else os.path.realpath(self._path)
        if _identity(place) in inputs - {None}:
            raise OptionError(f"{self._path or name}: this is an input; choose another name")
        if self._path is not None and os.path.isdir(self._path):  # noqa: PTH112 (never raises)
            raise ExportError(f"{self._path}: this is a folder, and a file is to go there")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self._path is None:
            yield self._stream
            self._stream.flush()
            return
        try:
            with _whole(self._path) as file, self._compressing(file) as compressed:
                yield compressed
        except BrokenPipeError:
            raise
        except OSError as error:
            raise cannot_write(self._path, error) from error


@contextmanager
def _whole(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".lludp-", dir=path.parent) as stage:
        with Path(stage, path.name).open("wb") as file:
            yield file
        Path(stage, path.name).replace(path)


def _identity(file: StrPath | IO[bytes]) -> tuple[int, int] | None:
    """The same for all names of a regular file, and for a stream that is open on it."""
    try:
        status = os.stat(file if isinstance(file, str | os.PathLike) else file.fileno())  # noqa: PTH116
    except (OSError, ValueError, AttributeError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _binary_stream(output: object) -> IO[bytes]:
    if isinstance(output, str | os.PathLike):
        if sys.stdout is None or sys.stdout.isatty():
            raise OptionError("a capture is binary; pipe standard output into a program or a file")
        return sys.stdout.buffer
    if isinstance(output, io.TextIOBase) or not hasattr(output, "write"):
        raise OptionError("the output is a path, or a file opened in binary mode ('wb')")
    return cast("IO[bytes]", output)
