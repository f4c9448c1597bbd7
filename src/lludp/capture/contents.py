"""Reading a measured capture again for what is inside its packets."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lludp._engine import Batch, Round, Rows, keep_whole, packet_bodies
from lludp.capture.parts import Part
from lludp.capture.passes import Pass, Run, listed_packets, plan_for
from lludp.capture.reader import CHUNK_BYTES, Progress
from lludp.protocol.compile import compile_messages

_BYTES_AT_ONCE = 8 << 20
"""Zero-coding can expand a round a hundredfold, so its bodies come in pieces."""


class Contents(NamedTuple):
    """Some packets in order of frame, with a row of `bodies` for each that points into `data`."""

    packets: Rows
    bodies: Rows
    data: bytes

    def body(self, place: int) -> bytes:
        start, length = self.bodies[["start", "length"]][place].tolist()
        return self.data[start : start + length]


@contextmanager
def rereadable(parts: list[Part]) -> Iterator[None]:
    """Streams are copied to temporary files, which last as long as the block."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="lludp-") as folder:
        for part in parts:
            part.spool(Path(folder), CHUNK_BYTES)
        yield


def read_contents(
    parts: list[Part],
    run: Run,
    messages: Collection[int],
    *,
    choose: Callable[[Rows], Rows] | None = None,
    whole_capture: bool = False,
    each_batch: Callable[[Batch], None] | None = None,
    progress: Progress | None = None,
) -> Iterator[Contents]:
    """The packets of these messages, by the engine's index, for which `choose` is true.

    Only their bodies are copied and expanded. `whole_capture` ignores the run's time window.
    """
    compiled = compile_messages(run.compiled.messages)
    keep_whole(compiled.protocol, messages)
    wanted = np.isin(np.arange(len(compiled.messages) + 1), list(messages))
    settings = replace(run.settings, start=None, end=None) if whole_capture else run.settings
    circuits = run.results.circuit_rows()
    stages = Pass(parts, settings, compiled, progress, plan_for(circuits))
    for each in stages.rounds(each_batch):
        stages.follow(each)
        rows = listed_packets(stages, circuits, run.last_frame)
        rows = rows[wanted[rows["message"]]]
        yield from in_pieces(each, rows[choose(rows)] if choose else rows)


def in_pieces(followed: Round, packets: Rows) -> Iterator[Contents]:
    frames = np.ascontiguousarray(packets["frame"])
    done = 0
    while done < len(packets):
        data, bodies = packet_bodies(followed, frames[done:], _BYTES_AT_ONCE)
        yield Contents(packets[done : done + len(bodies)], bodies, data)
        done += len(bodies)


def in_passes(progress: Progress | None, count: int) -> list[Progress | None]:
    """A callback for each of so many readings, which together fill one bar."""

    def of_pass(number: int, tell: Progress) -> Progress:
        return lambda done, total: tell(number * (total or 0) + done, total and count * total)

    return [progress and of_pass(number, progress) for number in range(count)]
