"""A passive analyzer of Second Life and OpenSimulator traffic.

>>> report = lludp.analyze("capture.pcap")
>>> report.findings, report.users, report.circuits, report.channels
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lludp._version import __version__
from lludp.errors import CaptureError, Error, ExportError, FormatError, LimitError, OptionError

if TYPE_CHECKING:
    from lludp.api import analyze, packets
    from lludp.batch.api import analyze_many
    from lludp.batch.result import BatchReport
    from lludp.comparison.api import compare
    from lludp.comparison.result import Comparison
    from lludp.crowds.api import capacity
    from lludp.crowds.result import Capacity
    from lludp.decoding.api import Trace, messages
    from lludp.extraction.api import Extract, extract, play
    from lludp.limits import Limits
    from lludp.live.api import watch
    from lludp.metrics.fairness import tcp_fair_kbps
    from lludp.report import Report
    from lludp.rules.api import Events, check_rules, events
    from lludp.rules.result import RuleCheck
    from lludp.scenes.api import replay
    from lludp.scenes.links import Link
    from lludp.scenes.scene import Scene
    from lludp.simulation.api import simulate
    from lludp.simulation.result import Simulation
    from lludp.studies.api import study
    from lludp.studies.result import Study
    from lludp.thresholds import Thresholds
    from lludp.worlds.api import world
    from lludp.worlds.result import World

__all__ = [
    "BatchReport",
    "Capacity",
    "CaptureError",
    "Comparison",
    "Error",
    "Events",
    "ExportError",
    "Extract",
    "FormatError",
    "LimitError",
    "Limits",
    "Link",
    "OptionError",
    "Report",
    "RuleCheck",
    "Scene",
    "Simulation",
    "Study",
    "Thresholds",
    "Trace",
    "World",
    "__version__",
    "analyze",
    "analyze_many",
    "capacity",
    "check_rules",
    "compare",
    "events",
    "extract",
    "messages",
    "packets",
    "play",
    "replay",
    "simulate",
    "study",
    "tcp_fair_kbps",
    "watch",
    "world",
]

# Loaded on first use, so that the command starts quickly.
_HOMES = {
    "BatchReport": "batch.result",
    "Capacity": "crowds.result",
    "Comparison": "comparison.result",
    "Events": "rules.api",
    "Extract": "extraction.api",
    "Limits": "limits",
    "Link": "scenes.links",
    "Report": "report",
    "RuleCheck": "rules.result",
    "Scene": "scenes.scene",
    "Simulation": "simulation.result",
    "Study": "studies.result",
    "Thresholds": "thresholds",
    "Trace": "decoding.api",
    "World": "worlds.result",
    "analyze": "api",
    "analyze_many": "batch.api",
    "capacity": "crowds.api",
    "check_rules": "rules.api",
    "compare": "comparison.api",
    "events": "rules.api",
    "extract": "extraction.api",
    "messages": "decoding.api",
    "packets": "api",
    "play": "extraction.api",
    "replay": "scenes.api",
    "simulate": "simulation.api",
    "study": "studies.api",
    "tcp_fair_kbps": "metrics.fairness",
    "watch": "live.api",
    "world": "worlds.api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'lludp' has no attribute {name!r}")
        return getattr(import_module(f"lludp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
