"""Which frames go into a copy."""

from typing import NamedTuple

import numpy as np

from lludp._engine import Kind
from lludp.capture.parts import Part
from lludp.capture.passes import list_packets
from lludp.capture.reader import Progress
from lludp.errors import OptionError
from lludp.findings.model import KINDS, Finding
from lludp.metrics.groups import Array
from lludp.moments import SECOND_NS
from lludp.tables.view import View

_MARGIN_S = 30
"""Around a finding, so that the copy also shows what was normal."""


class Choice(NamedTuple):
    circuits: Array | None
    """A flag for each, or None for every frame, whether of a circuit or not."""
    window_ns: tuple[int, int]


def parse_finding(finding: object) -> int | str:
    text = str(finding).strip().lower().replace("-", "_")
    if text in KINDS:
        return text
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise OptionError(
            f"a finding is given by its number or its kind ({', '.join(KINDS)}), not {finding!r}"
        )
    return int(text)


def choose(v: View, findings: list[int | str]) -> Choice:
    start_ns, end_ns = v.run.settings.window_ns(v.run.start_ns)
    if not findings:
        return Choice(v.chosen if v.run.settings.chooses_circuits else None, (start_ns, end_ns))
    rows = [row for finding in findings for row in _rows_of(v, finding)]
    circuits = [row.circuit for row in rows]
    chosen = v.chosen & (min(circuits) < 0 or np.isin(np.arange(v.counts.size), circuits))
    first_s = min(row.start_s for row in rows) - _MARGIN_S
    last_s = max(row.end_s for row in rows) + _MARGIN_S
    window = max(start_ns, round(first_s * SECOND_NS)), min(end_ns, round(last_s * SECOND_NS))
    return Choice(chosen, window)


def _rows_of(v: View, finding: int | str) -> list[Finding]:
    if rows := [row for row in v.findings if finding in (row.story, row.kind)]:
        return rows
    stories = {row.story: row.kind for row in v.findings}
    known = ", ".join(f"{story} ({kind})" for story, kind in list(stories.items())[:10])
    more = f" and {len(stories) - 10:,} more" if len(stories) > 10 else ""
    raise OptionError(f"the capture has no finding {finding}; it has {known or 'none'}{more}")


def frame_kinds(parts: list[Part], v: View, choice: Choice, progress: Progress | None) -> Array:
    """A `Kind` for each frame number. The tracker says whose each packet is, as in a report."""
    kinds = np.zeros(v.run.last_frame + 1, np.uint8)
    if choice.circuits is None and v.run.settings.pseudonyms is None:
        return kinds
    of_circuit = (
        Kind.ON_CIRCUIT
        + Kind.CHOSEN * (True if choice.circuits is None else choice.circuits)
        + Kind.PROXIED * (v.counts.circuits["key"]["proxied"] != 0)
    )
    for rows in list_packets(parts, v.run, progress=progress):
        kinds[rows["frame"]] = of_circuit[rows["circuit"]]
    return kinds
