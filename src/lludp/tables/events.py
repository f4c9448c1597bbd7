"""The tables with a row for each event, in order of frame, and that of the findings."""

from itertools import pairwise

import numpy as np

from lludp.findings import KINDS
from lludp.metrics.counts import DIRECTIONS, seconds
from lludp.metrics.groups import objects, take
from lludp.protocol.compile import SIM_STATS
from lludp.protocol.model import THROTTLED_CHANNELS
from lludp.tables.columns import Columns, Labels, Lists, Whole, pick, values_of
from lludp.tables.view import View, channel_column

_LEGS = ("viewer", "sim")
_PLACES = ("before", "after")


def findings(v: View) -> Columns:
    def field(name: str, dtype: type) -> np.ndarray:
        return np.array([getattr(finding, name) for finding in v.findings], dtype)

    circuit = field("circuit", np.int64)
    return {
        "story": field("story", np.int64),
        "kind": Labels(np.array([KINDS.index(f.kind) for f in v.findings], np.int64), KINDS),
        "circuit": Whole(take(v.counts.numbers, circuit)),
        "user": np.append(v.identity.user_key, np.array(None))[circuit],
        "direction": Labels(field("direction", np.int64), DIRECTIONS),
        "channel": channel_column(field("channel", np.int64)),
        "start_s": field("start_s", float),
        "end_s": field("end_s", float),
        "value": field("value", float),
        "baseline": field("baseline", float),
        "unit": objects([finding.unit for finding in v.findings]),
        "samples": Whole(field("samples", float)),
        **_frames(v),
        "summary": objects([finding.summary for finding in v.findings]),
    }


def _frames(v: View) -> Columns:
    """Those of each finding that are in the same file as its first."""
    first = np.array([f.frames[0] if f.frames else 0 for f in v.findings], np.int64)
    place = v.frame_columns(first)
    starts = (first - values_of(place["frame"])).tolist()
    ends = dict(pairwise([*(part.frames_before for part in v.run.parts), 2**63]))
    frames = [
        [frame - start for frame in finding.frames if frame <= ends[start]]
        for finding, start in zip(v.findings, starts, strict=True)
    ]
    file = place["file"]
    assert isinstance(file, Labels)
    return {
        "file": Labels(np.where(first > 0, file.values, -1), file.names),
        "frames": Lists(objects(frames)),
    }


def pings(v: View) -> Columns:
    rows, stream = v.chosen_rows(v.rtt.pings, by_stream=True)
    return {
        "time_s": seconds(rows["time"]),
        "circuit": v.counts.numbers[stream // 2],
        "leg": Labels(stream % 2, _LEGS),
        "ping_id": rows["ping_id"],
        "leg_ms": seconds(rows["rtt"]) * 1000,
        **v.frame_columns(rows["frame"]),
    }


def rtt(v: View) -> Columns:
    trips = v.rtt.series()
    columns: Columns = {
        "time_s": trips.time_s,
        "circuit": v.counts.numbers[trips.circuit],
        "rtt_ms": trips.rtt_ms,
        "sim_leg_ms": trips.sim_leg_ms,
        "viewer_leg_ms": trips.viewer_leg_ms,
        **v.frame_columns(trips.frame),
    }
    order = np.argsort(trips.frame, kind="stable")
    return pick(columns, order[v.chosen[trips.circuit[order]]])


def bursts(v: View) -> Columns:
    counting = v.counts.series("bursts").where(v.loss.counting_bursts)
    rows, stream = v.chosen_rows(counting, by_stream=True)
    return {
        "time_s": seconds(rows["time"]),
        **v.stream_columns(stream),
        "place": Labels(rows["place"], _PLACES),
        "packets": rows["length"],
        **v.frame_columns(rows["frame"]),
    }


def throttles(v: View) -> Columns:
    rows, circuit = v.chosen_rows(v.counts.series("throttles"), by_stream=False)
    kbps = rows["rates"].astype(np.float64) / 1000
    columns: Columns = {
        "time_s": seconds(rows["time"]),
        "circuit": v.counts.numbers[circuit],
        **{f"{name.lower()}_kbps": kbps[:, i] for i, name in enumerate(THROTTLED_CHANNELS)},
        "total_kbps": kbps.sum(axis=1),
        **v.frame_columns(rows["frame"]),
    }
    # One from before the window may still be in force in it.
    return pick(columns, rows["time"] < v.counts.totals["window_end"])


def sim_stats(v: View) -> Columns:
    rows, circuit = v.chosen_rows(v.counts.series("stats"), by_stream=False)
    return {
        "time_s": seconds(rows["time"]),
        "circuit": v.counts.numbers[circuit],
        "region": v.identity.region[circuit],
        **{name: rows["values"][:, i] for i, name in enumerate(SIM_STATS.values())},
        **v.frame_columns(rows["frame"]),
    }


def milestones(v: View) -> Columns:
    rows, stream = v.chosen_rows(v.counts.series("milestones"), by_stream=True)
    columns: Columns = {
        "time_s": seconds(rows["time"]),
        **v.stream_columns(stream),
        "message": v.message_column(rows["message"].astype(np.int64)),
        "resent": rows["resent"] != 0,
        **v.frame_columns(rows["frame"]),
    }
    window = v.counts.totals
    return pick(
        columns, (window["window_start"] <= rows["time"]) & (rows["time"] < window["window_end"])
    )
