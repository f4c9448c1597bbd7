"""Reading the parts of a capture in order of time, through the engine's first stage."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from lludp._engine import Batch, Decoder
from lludp.capture.compression import BrokenStreamError
from lludp.capture.parts import EmptyFileError, NotACaptureError, Part
from lludp.errors import CaptureError
from lludp.wording import counted

CHUNK_BYTES = 1 << 18
"""Small enough for a chunk and its frames to stay in the processor's cache."""
_PEEK_BYTES = 1 << 16
_OVERLAP_NS = 250_000_000  # frames of several queues or interfaces are not quite in order

Progress: TypeAlias = Callable[[int, int | None], None]
"""Called with the bytes read so far and, unless the input is a stream, their total."""


class PartRead(NamedTuple):
    name: str
    bytes: int
    frames_before: int
    """Frame numbers run on across parts; this one's own are lower by so much."""


class _Opened(NamedTuple):
    part: Part
    chunks: Iterator[bytes]
    start_ns: int | None


class Reader:
    """Iterating fills one batch again and again. Then the attributes describe what was read."""

    def __init__(
        self, parts: list[Part], new_decoder: Callable[[], Decoder], progress: Progress | None
    ) -> None:
        self.decoder = new_decoder()
        self.parts: list[PartRead] = []
        self.problems: list[str] = []
        """Places where a file is cut or damaged."""
        self.skipped: list[str] = []
        self._new_decoder = new_decoder
        self._progress = progress
        self._bytes_done = 0
        self._batch = Batch()
        if len(parts) == 1:
            self._inputs = [_Opened(parts[0], parts[0].chunks(CHUNK_BYTES), None)]
        else:
            self._inputs = self._in_order(parts)
        sizes = [opened.part.size for opened in self._inputs]
        self._total = None if None in sizes else sum(filter(None, sizes))

    def __iter__(self) -> Iterator[Batch]:
        previous = None
        for opened in self._inputs:
            if previous:
                self._refuse_overlap(previous, opened)
            yield from self._read(opened)
            previous = opened
        self.decoder.finish(self._batch)
        yield self._batch

    def _read(self, opened: _Opened) -> Iterator[Batch]:
        part, decoder = opened.part, self.decoder
        frames_before = decoder.last_number
        self.parts.append(PartRead(part.name, 0, frames_before))
        problem = None
        try:
            for chunk in opened.chunks:
                decoder.decode(chunk, self._batch)
                yield self._batch
                if self._progress:
                    self._progress(self._bytes_done + part.bytes_read, self._total)
                if decoder.damage:
                    problem = f"at byte {decoder.offset:,}, {decoder.damage}"
                    break
        except BrokenStreamError as error:
            problem = str(error)
        has_header, damage = decoder.offset > 0, decoder.damage
        if decoder.end_file() and not problem:
            problem = "it ends in the middle of a record"
        if not has_header and not any(other.start_ns is not None for other in self._inputs):
            why = damage or "it ends inside its file header"
            raise CaptureError(f"{part.name}: not a usable capture: {why}")
        if problem:
            frames = counted(decoder.last_number - frames_before, "frame")
            self.problems.append(
                f"{part.name} is cut short or damaged: {problem}. "
                f"All before that was read ({frames})."
            )
        self.parts[-1] = PartRead(part.name, part.size or part.bytes_read, frames_before)
        self._bytes_done += self.parts[-1].bytes

    def _in_order(self, parts: list[Part]) -> list[_Opened]:
        inputs = []
        for part in parts:
            try:
                inputs.append(self._look_at(part))
            except NotACaptureError as error:
                if part.listed and not isinstance(error, EmptyFileError):
                    raise
                self.skipped.append(str(error))
        if not inputs:
            raise CaptureError(f"none of the files is a capture ({self.skipped[0]})")
        return sorted(inputs, key=lambda opened: (opened.start_ns is None, opened.start_ns))

    def _look_at(self, part: Part) -> _Opened:
        """Read as far as the first time stamp."""
        decoder, batch = self._new_decoder(), Batch()
        chunks = part.chunks(_PEEK_BYTES)
        seen = []
        broken = None
        try:
            for chunk in chunks:
                if not part.can_reread:
                    seen.append(chunk)
                decoder.decode(chunk, batch)
                if len(batch) or decoder.damage:
                    break
        except BrokenStreamError as error:
            broken = error  # it is reported when the part is read in earnest
        decoder.finish(batch)
        if not part.can_reread:
            return _Opened(part, _again(seen, chunks, broken), decoder.start_ns)
        chunks.close()
        return _Opened(part, part.chunks(CHUNK_BYTES), decoder.start_ns)

    def _refuse_overlap(self, earlier: _Opened, later: _Opened) -> None:
        if earlier.start_ns is None or later.start_ns is None:
            return
        end_ns = self.decoder.last_ns or earlier.start_ns
        overlap = end_ns - later.start_ns
        if overlap > min(_OVERLAP_NS, (end_ns - earlier.start_ns) // 2):
            raise CaptureError(
                f"{earlier.part.name} and {later.part.name} overlap in time by up to "
                f"{overlap / 1e9:,.1f} s, so they are not parts of one capture "
                "(both ends of a link, or unrelated captures); analyse them one at a time, "
                "or side by side with lludp compare"
            )


def _again(
    seen: list[bytes], rest: Iterator[bytes], broken: BrokenStreamError | None
) -> Iterator[bytes]:
    yield from seen
    if broken:
        raise broken
    yield from rest
