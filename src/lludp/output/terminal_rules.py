"""A check of rules for a person at a terminal."""

from collections.abc import Iterator, Mapping

from rich.console import RenderableType
from rich.text import Text

from lludp.output.widgets import heading, shown, table
from lludp.tables.columns import Columns, length, pick, records, values_of
from lludp.wording import MISSING, counted, whole

_LISTS = {"violation": "Violations", "unknown": "Unknown"}


def check_parts(tables: Mapping[str, Columns], rows: int) -> Iterator[RenderableType]:
    rules, cases = records(tables["rules"]), tables["violations"]
    sure, unknown = (sum(rule[name] for rule in rules) for name in ("violations", "unknown"))
    summary = f"{counted(sure, 'violation')}." if sure else "No violation was seen."
    if unknown:
        summary += f" In {counted(unknown, 'case')} the capture cannot tell."
    yield Text(summary, "bold")
    yield heading("Rules")
    yield table(
        ("Rule", "Violations", "Unknown"),
        [(rule["rule"], whole(rule["violations"]), whole(rule["unknown"])) for rule in rules],
        texts=(0,),
    )
    for verdict, title in _LISTS.items():
        listed = pick(cases, values_of(cases["verdict"]) == verdict)
        if length(listed):
            yield heading(title, shown(rows, length(listed), "earliest first"))
            cells = [
                (
                    MISSING if row["time_s"] is None else f"{row['time_s']:,.1f}",
                    row["avatar"] or row["id"] or MISSING,
                    row["rule"],
                    row["evidence"],
                )
                for row in records(pick(listed, slice(rows)))
            ]
            yield table(("Time (s)", "Avatar", "Rule", "Evidence"), cells, texts=(1, 2, 3))
