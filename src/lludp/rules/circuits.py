"""Circuits as one pass learns of them: whose they are, and which of their packets are missing."""

import math
from dataclasses import dataclass, field

_FILLED_WITHIN = 256  # holes; a packet that comes later than so many others fills none


@dataclass
class Hole:
    """Packets with these numbers were sent between the two times, and `left` of them never came."""

    start: float
    end: float
    numbers: range = range(0)
    left: int = 1


@dataclass(eq=False)
class Circuit:
    region: int
    agent: int
    opened: bool
    """Its opening is in the capture."""
    start: float
    viewer: int | None = None
    """Its number in the engine's world."""
    ends_at: float = math.inf
    closed: bool = False
    logout: float = math.inf
    arrival: float = math.inf
    last: list[float] = field(default_factory=lambda: [-math.inf, -math.inf])
    """By direction, as `holes` is."""
    holes: tuple[list[Hole], list[Hole]] = field(default_factory=lambda: ([], []))

    def miss(self, direction: int, hole: Hole) -> None:
        """Cut packets have no numbers to wait for, and share a hole with those just before."""
        holes = self.holes[direction]
        if holes and not (hole.numbers or holes[-1].numbers) and hole.start - holes[-1].end < 1:
            holes[-1].end = hole.end
        else:
            holes.append(hole)

    def fill(self, direction: int, number: int) -> None:
        holes = self.holes[direction]
        for place in reversed(range(len(holes))[-_FILLED_WITHIN:]):
            if number in holes[place].numbers:
                holes[place].left -= 1
                if not holes[place].left:
                    del holes[place]
                return

    def forget_holes(self) -> None:
        for holes in self.holes:
            holes.clear()
