"""What the fuzzer has found, each reduced to its story."""

import uuid

from support import wire
from support.containers import read_pcap
from support.forms import LINKS
from support.sameness import analyzed

import lludp


def test_a_circuit_of_junk_alone_cannot_fall_silent():
    junk = wire.Script()
    junk.raw("up", b"\xff" * 20)
    other = wire.Script(("10.0.0.3", 50_000), now=600).open().chatter(3)
    report = lludp.analyze(wire.capture(junk.datagrams, other.datagrams), ports=wire.SIM[1])
    assert "silent_end" not in set(report.findings["kind"])


def test_a_shared_story_after_stories_of_single_users():
    scripts = []
    for user, port in enumerate([9000, 9001, 9002, 9002]):
        script = wire.Script((f"10.0.1.{user}", 50_000), ("10.0.0.1", port), step_s=0.001)
        script.open(uuid.UUID(int=user + 1))
        for number in range(40):
            script.down(wire.start_ping(number))
            script.up(wire.complete_ping(number))
            script.skip("down")
            script.wait(0.2)
        scripts.append(script.datagrams)
    findings = lludp.analyze(wire.capture(*scripts)).findings
    losses = findings[findings["kind"] == "path_loss"]
    assert sorted(losses["story"].value_counts()) == [1, 1, 2]


def test_an_unknown_message_behind_socks_counts_before_its_circuit_is_known():
    script = wire.Script(sim=("10.77.0.1", 9000))
    script.down()
    script.up(wire.high(200) + b"new")
    script.chatter(10)
    report = analyzed(LINKS["socks5"].pcap(read_pcap(script.capture().read())))
    assert report.capture.lludp_packets == len(script.datagrams)
