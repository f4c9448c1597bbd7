"""The result of a check."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lludp.output.table_set import TableSet
from lludp.report import Report
from lludp.tables.columns import Columns, values_of
from lludp.wording import counted

if TYPE_CHECKING:
    import pandas as pd
    from rich.console import Console


class RuleCheck(TableSet[Columns]):
    """What `lludp.check_rules` returns. docs/rules.md describes the tables and their columns."""

    violations: "pd.DataFrame"
    rules: "pd.DataFrame"
    events: "pd.DataFrame"
    zones: "pd.DataFrame"
    permissions: "pd.DataFrame"

    def __init__(
        self,
        tables: dict[str, Columns],
        report: Report,
        settings: Mapping[str, Any],
        warnings: list[str],
    ) -> None:
        self.report = report
        """What `lludp.analyze` returns for the same capture and options."""
        self.passed: bool = not values_of(tables["rules"]["violations"]).any()
        """No verdict is "violation". Some may be "unknown"."""
        warnings = [*report.warnings, *warnings]
        record = {
            "input": report._inputs,
            "settings": {**report._settings, **settings},
            "capture": dict(replace(report.capture, warnings=tuple(warnings))),
            "passed": self.passed,
        }
        super().__init__(tables, record, warnings)

    def show(self, *, rows: int = 10, console: "Console | None" = None) -> None:
        """Print what `lludp rules` prints, with at most `rows` rows in each list."""
        from rich.console import Console, Group

        from lludp.output.terminal_rules import check_parts

        (console or Console()).print(Group(*check_parts(self._tables, rows)))

    def __repr__(self) -> str:
        sure, unknown = (
            int(values_of(self._tables["rules"][name]).sum()) for name in ("violations", "unknown")
        )
        files = ", ".join(self.report.capture.files)
        return f"<lludp.RuleCheck of {files}: {counted(sure, 'violation')}, {unknown:,} unknown>"
