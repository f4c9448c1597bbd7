"""`lludp.study`"""

from dataclasses import replace
from typing import Unpack

from lludp.api import Options, settings_from, worker_count
from lludp.capture.contents import in_passes, rereadable
from lludp.capture.parts import Source, find_parts
from lludp.capture.passes import measure
from lludp.capture.reader import Progress
from lludp.studies.result import Study
from lludp.studies.tallies import Tallies
from lludp.tables.view import View


def study(
    source: Source,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Study:
    """The report of `analyze`, and the breakdowns that need message bodies and TCP payload.

    These are the Task channel by kind of object, traffic by activity, the categories of Kumar et
    al., zero-coding, the object cache and the costliest objects. The arguments are those of
    `analyze`. The capture is read three times, or four with a time window, so a stream is first
    copied to a temporary file, and `progress` counts the bytes of all the readings.
    """
    settings, workers = settings_from(options), worker_count(threads, "threads")
    parts = find_parts(source)
    windowed = settings.start is not None or settings.end is not None
    *measuring, learning, counting = in_passes(progress, 3 + windowed)
    with rereadable(parts):
        view = whole = View(measure(parts, settings, measuring[0], workers))
        if windowed and view.chosen.any():
            unbounded = replace(settings, start=None, end=None, interval=None)
            whole = View(measure(parts, unbounded, measuring[1], workers))
        return Study(Tallies(parts, view, whole, learning, counting))
