"""Several plots as one picture file."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lludp.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def check_figure_file(path: str | os.PathLike[str] | None) -> None:
    """What can be known before the work is done."""
    if path is None:
        return
    from lludp.output.files import FIGURE_FORMATS, check_file

    if Path(path).suffix[1:].lower() not in FIGURE_FORMATS:
        endings = ", ".join(f".{name}" for name in FIGURE_FORMATS)
        raise OptionError(f"{os.fspath(path)}: a figure's name ends in one of {endings}")
    check_file(path)


def write_figure(
    path: str | os.PathLike[str],
    rows: "Sequence[Sequence[Callable[[Axes], Any]]]",
    inputs: Sequence[str | os.PathLike[str]] = (),
) -> Path:
    check_figure_file(path)
    from matplotlib.figure import Figure

    from lludp.figures.gallery import file_bytes
    from lludp.figures.style import SIZE_INCHES
    from lludp.output.files import write_files

    width, height = SIZE_INCHES
    figure = Figure(figsize=(width, height * len(rows)), layout="constrained")
    for strip, plots in zip(figure.subfigures(len(rows), squeeze=False).flat, rows, strict=True):
        for place, plot in enumerate(plots, 1):
            plot(strip.add_subplot(1, len(plots), place))
    file = Path(path)
    picture = file_bytes(figure.axes[0], file.suffix[1:].lower())
    return write_files(file.parent, {file.name: picture}, inputs)[0]
