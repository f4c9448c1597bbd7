"""How a command hands over its result."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lludp.cli.terminal import discard_output, standard_output, tell, warn

if TYPE_CHECKING:
    from lludp import BatchReport, Capacity, Comparison, Report, RuleCheck, Simulation, Study, World


def draw(result: "Comparison | Simulation | World", figure: str | None) -> None:
    if figure is not None:
        tell(f"wrote {result.write_figure(figure)}")


@contextmanager
def whether_read_or_not() -> Iterator[None]:
    """A reader that has seen enough must not turn a failed check into a pass."""
    try:
        yield
    except BrokenPipeError:
        discard_output()


def hand_over(
    result: "Report | BatchReport | Study | Comparison | Simulation | World | RuleCheck | Capacity",
    as_json: bool,
    out: str | None,
    file_format: str,
    **showing: int,
) -> None:
    if out is not None:
        tell(f"wrote {len(result.export(out, file_format))} files to {out}")
    try:
        if as_json:
            result.write_json(sys.stdout)
        elif out is None:
            result.show(console=standard_output(), **showing)
        sys.stdout.flush()
    finally:
        warn(result.warnings)  # last, where a long report cannot push them out of sight
