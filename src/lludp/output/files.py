"""Writing files: whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias

from lludp.capture.compression import compression_of
from lludp.capture.parts import CAPTURE_MAGIC, HEAD_BYTES, StrPath
from lludp.errors import ExportError, OptionError

FIGURE_FORMATS = ("png", "svg", "pdf")

TextFile: TypeAlias = StrPath | IO[str]
"""A path, or a file that is open for writing text."""


def typed_files(options: Mapping[str, Any]) -> list[StrPath]:
    """The inputs among the options of `analyze`. A capture is known by its content instead."""
    return [options[name] for name in ("template", "channel_map") if options.get(name)]


def check_file(file: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """What can be known before the work is done."""
    path = Path(file)
    try:
        if not path.exists():
            path = Path(os.path.realpath(path))  # it may lead through a folder still to be made
        if not path.exists():
            return
        if not path.is_file():
            raise ExportError(f"{path}: this is a folder or a device, and a file is to go there")
        with path.open("rb") as existing:
            head = existing.read(HEAD_BYTES)
        if head.startswith(CAPTURE_MAGIC) or compression_of(head):
            raise OptionError(f"{path}: this is a capture or an archive; choose another name")
        if any(Path(each).exists() and path.samefile(each) for each in inputs):
            raise OptionError(f"{path}: this is an input; choose another name")
    except OSError as error:
        raise cannot_write(path, error) from error


def check_figures(folder: StrPath, format: str) -> None:
    if format not in FIGURE_FORMATS:
        raise OptionError(f"the format is one of {', '.join(FIGURE_FORMATS)}, not {format!r}")
    check_folder(folder)


def check_folder(folder: StrPath) -> None:
    if os.path.exists(folder) and not os.path.isdir(folder):  # noqa: PTH110, PTH112 (never raise)
        raise ExportError(f"{os.fspath(folder)}: this is a file, and the output needs a folder")


@contextmanager
def aside(folder: Path) -> Iterator[Path]:
    """A hidden folder inside this one, from which a file can be moved in at one stroke."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".lludp-", dir=folder) as stage:
        yield Path(stage)


@contextmanager
def staged(folder: Path, inputs: Sequence[StrPath], voucher: str | None = None) -> Iterator[Path]:
    """A folder to write in. Its files are all moved into `folder` at the end, or none is.

    A `voucher` is a file that describes the others, so it is absent while they change.
    """
    try:
        with aside(folder) as stage:
            yield stage
            files = sorted(stage.iterdir(), key=lambda file: file.name == voucher)
            for file in files:
                check_file(folder / file.name, inputs)
            if voucher:
                (folder / voucher).unlink(missing_ok=True)
            for file in files:
                file.replace(folder / file.name)
    except OSError as error:
        raise cannot_write(folder, error) from error


def write_files(
    folder: Path, contents: Mapping[str, bytes], inputs: Sequence[StrPath]
) -> list[Path]:
    for name in contents:
        check_file(folder / name, inputs)
    with staged(folder, inputs) as stage:
        for name, content in contents.items():
            (stage / name).write_bytes(content)
    return [folder / name for name in contents]


def write_file(file: StrPath, content: bytes, inputs: Sequence[StrPath]) -> Path:
    path = Path(file)
    write_files(path.parent, {path.name: content}, inputs)
    return path


def write_text(file: TextFile, pieces: Iterable[str], inputs: Sequence[StrPath]) -> None:
    if not isinstance(file, str | os.PathLike):
        file.writelines(pieces)
        return
    path = Path(file)
    check_file(path, inputs)
    with staged(path.parent, inputs) as stage, (stage / path.name).open("w", encoding="utf-8") as f:
        f.writelines(pieces)


def cannot_write(path: StrPath, error: OSError) -> ExportError:
    return ExportError(f"{path}: cannot write there: {error.strerror or error}")
