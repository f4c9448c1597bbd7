"""The reference recording, and what must stay the same when it is saved in another form."""

import io
from functools import cache

import pytest

import lludp
from support.containers import pcap, read_pcap
from support.paths import SAMPLES

LOSSY = SAMPLES / "lossy.viewer.pcap"
_BOTH_WAYS = ("packets", "resent", "loss", "loss_low", "loss_high")
_MEASURED = ["rtt_ms", *(f"{way}_{name}" for way in ("down", "up") for name in _BOTH_WAYS)]


@cache
def lossy_frames():
    return tuple(read_pcap(LOSSY.read_bytes()))


@cache
def lossy_report():
    return lludp.analyze(LOSSY)


def is_udp(frame):
    return frame.data[12:14] == b"\x08\0" and frame.data[23] == 17


def analyzed(capture, **options):
    """The report on a file's bytes, or on Ethernet frames."""
    data = capture if isinstance(capture, bytes) else pcap(capture)
    return lludp.analyze(io.BytesIO(data), **options)


def rows(table, columns):
    return table[columns].to_numpy(object, na_value=None).tolist()


def fates(report):
    """Frames by fate, without the fates that none had."""
    return {fate: n for fate, n in rows(report.accounting, ["fate", "frames"]) if n}


def warned(report):
    """All that the report says about the capture itself."""
    problems = report.findings["summary"][report.findings["kind"] == "capture_problem"]
    return " ".join([*report.warnings, *problems])


def assert_same_session(report, *, added_bytes=0, original=None):
    """`added_bytes` is what the form adds to each IP packet; None if that varies."""
    original = original or lossy_report()
    names = ["circuit", "agent", "region"]
    assert rows(report.circuits, names) == rows(original.circuits, names) != []
    for ours, theirs in zip(
        *(rows(r.circuits, _MEASURED) for r in (report, original)), strict=True
    ):
        assert dict(zip(_MEASURED, ours, strict=True)) == pytest.approx(
            dict(zip(_MEASURED, theirs, strict=True)), abs=1e-5
        )
    for table, subject in (("channels", "channel"), ("messages", "message")):
        ours, theirs = getattr(report, table), getattr(original, table)
        if added_bytes is not None:
            ours = ours.assign(bytes=ours["bytes"] - added_bytes * ours["packets"])
        columns = ["circuit", "direction", subject, "packets", "bytes"]
        columns = columns[:-1] if added_bytes is None else columns
        assert sorted(rows(ours, columns)) == sorted(rows(theirs, columns))
