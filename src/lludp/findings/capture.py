"""Faults of the capture itself, which make some figures missing or less sure."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lludp.findings.model import MOST_FRAMES, Finding
from lludp.metrics.counts import DIRECTIONS, seconds
from lludp.metrics.groups import Array
from lludp.metrics.measurements import Measurements

_FEWEST_COPIES = 20
_BIGGER_BUFFER = "Capture with a larger buffer (tcpdump -B) or a narrower filter."


def capture_findings(m: Measurements) -> Iterator[Finding]:
    counts, decoded = m.counts, m.run.decoded
    if not counts.active.any():
        return
    streams = counts.streams
    problem = partial(
        Finding,
        kind="capture_problem",
        start_s=counts.window_start_s,
        end_s=counts.window_end_s,
        unit="frames",
        samples=decoded["frames"],
        frames=[],
    )
    if counts.doubled:
        doubles = int(streams["doubles"].sum())
        yield problem(
            value=doubles,
            frames=_first(streams["double_frame"][streams["doubles"] > 0]),
            evidence=f"the capture holds {doubles:,} packets twice, which inflates packets, bytes "
            "and rates but not loss",
            advice="Use --dedup, or capture on one interface.",
        )
    elif (copies := _late_copies(m)) >= _FEWEST_COPIES:
        yield problem(
            value=copies,
            evidence=f"the capture holds {copies:,} packets twice, some time apart, which inflates "
            "packets, bytes and rates",
            advice="If it was merged from two capture points, analyse each alone; lludp compare "
            "pairs them.",
        )
    missed, in_holes = int(m.loss.missed.sum()), m.loss.gaps.in_hole.any()
    if missed >= m.thresholds.lost_packets and (
        in_holes or m.loss.miss_rate >= m.thresholds.missed
    ):
        rows = m.loss.gaps.series(np.flatnonzero(m.loss.missed)).rows
        rows = rows[rows["missed"] > 0]
        holes_s = seconds(counts.series("bursts").rows["since"][m.loss.gaps.in_hole])
        what = (
            f"{missed:,} packets or more (they are absent, yet were not sent again)"
            if in_holes
            else f"about {m.loss.miss_rate:.1%} of the packets "
            f"({missed:,} were acked but never seen)"
        )
        yield problem(
            start_s=float(holes_s.min(initial=rows["second"].min())),
            end_s=float(rows["second"].max() + 1),
            value=missed,
            frames=_first(rows["frame"]),
            evidence=f"the capture missed {what}, so rates are too low and loss is less sure",
            advice=_BIGGER_BUFFER,
        )
    elif decoded["dropped"] >= max(m.thresholds.missed * decoded["frames"], 1):
        yield problem(
            value=decoded["dropped"],
            evidence=f"the capture tool says that it dropped {decoded['dropped']:,} frames, so "
            "rates may be too low and loss too high",
            advice=_BIGGER_BUFFER,
        )
    if not m.loss.acks_whole.all():
        yield problem(
            value=decoded["cut_frames"],
            evidence=f"the snap length cut {decoded['cut_frames']:,} frames short and took acks "
            "with it, so loss after the capture point cannot be told",
            advice="Capture whole packets (tcpdump -s 0).",
            counts_hold=True,
        )
    if not counts.timed:
        yield problem(
            value=decoded["untimed_frames"],
            evidence="most frames have no time stamp, so rates, delays and causes cannot be told",
            advice="Capture with a tool that records times.",
        )
    if steps := decoded["clock_steps"]:
        yield problem(
            value=steps,
            unit="steps",
            evidence=f"the capture's clock jumped {'once' if steps == 1 else f'{steps:,} times'}; "
            "times carry on as if it had not, and no delay was measured across a jump",
            advice="Later times will not match those in Wireshark; go by frame numbers.",
        )
    yield from _one_direction(m)


def _late_copies(m: Measurements) -> int:
    """Those of the streams in which most packets come twice, which no path does by itself."""
    copies = m.counts.stream_total("duplicates")
    return int(copies[3 * copies > m.counts.packets].sum())


def _first(frames: Array) -> list[int]:
    return np.sort(frames)[:MOST_FRAMES].tolist()


def _one_direction(m: Measurements) -> Iterator[Finding]:
    """A direction with no packets, though the other one acks it."""
    streams = m.counts.streams
    hidden = (streams["last_time"] < 0) & (streams["ack_packets"] + streams["cut_ack_packets"] > 0)
    # A viewer goes on acking for a moment after the simulator has let it go.
    brief = m.life.last_s - m.life.first_s < m.thresholds.silence_s
    both_ways = (streams["last_time"] >= 0).all(axis=1).any()
    hidden[brief & (both_ways | ~np.isnan(m.life.closed_s))] = False
    for stream in np.flatnonzero(hidden).tolist():
        circuit, direction = divmod(stream, 2)
        yield Finding(
            kind="capture_problem",
            circuit=circuit,
            direction=direction,
            start_s=m.life.first_s[circuit],
            end_s=m.life.last_s[circuit],
            frames=[int(m.counts.circuits["first_frame"][circuit])],
            evidence=f"the capture lacks the {DIRECTIONS[direction]}stream packets of "
            f"{m.identity.who(circuit)}, so round trips and most loss cannot be told",
            advice="Check that the capture filter or mirror port takes both directions.",
        )
