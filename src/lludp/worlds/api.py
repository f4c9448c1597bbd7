"""`lludp.world`"""

from typing import Unpack

from lludp.api import Options, settings_from, worker_count
from lludp.capture.contents import in_passes, rereadable
from lludp.capture.parts import Source, find_parts
from lludp.capture.passes import measure
from lludp.capture.reader import Progress
from lludp.moments import SECOND_NS
from lludp.settings import number_within
from lludp.tables.view import View
from lludp.worlds.recording import Recording
from lludp.worlds.result import World

_SHORTEST_S, _LONGEST_S = 0.01, 86_400


def world(
    source: Source,
    *,
    every: float = 0.5,
    show_instant_messages: bool = False,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> World:
    """Avatars, objects, their positions and animations, chat and other events.

    The capture is read twice, so a stream is first copied to a temporary file. The long tables
    wait in temporary files too, which last as long as the result.

    Args:
        every: Seconds between regular snapshots.
        show_instant_messages: Add instant messages to `chat`.

    The other arguments are those of `analyze`. `users`, `circuits` and `hosts` choose through
    whose viewers the world is seen.
    """
    check_every(every)
    settings, workers = settings_from(options), worker_count(threads, "threads")
    parts = find_parts(source)
    measuring, following = in_passes(progress, 2)
    with rereadable(parts):
        view = View(measure(parts, settings, measuring, workers))
        step_ns = round(float(every) * SECOND_NS)
        recording = Recording(parts, view, step_ns, show_instant_messages, following)
    return World(recording, float(every))


def check_every(every: float) -> None:
    number_within("every", every, _SHORTEST_S, _LONGEST_S, " seconds")
