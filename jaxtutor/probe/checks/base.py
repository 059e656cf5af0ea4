"""What a check is."""

from typing import Any

from ..pace import Meter
from ..places import Site
from ..record import Finding, Record


class Check:
    """A subclass listens for `events`. If a listener raises, only that check is stopped."""

    subject: str  # As it appears after "Checked:".
    needs: tuple[str, ...] = ("calls",)  # The hooks that it cannot do without.

    def __init__(self, record: Record, meter: Meter, rank: int) -> None:
        self.record, self.meter, self.rank = record, meter, rank
        self.prepare()

    def prepare(self) -> None:
        """Set up whatever the check remembers. None of it may grow with the number of steps."""

    def flag(
        self,
        id: str,
        sites: tuple[Site, ...],
        evidence: str,
        fault: Any = None,
        line: int = 0,
        vague: bool = False,
    ) -> None:
        """Report at the first of `sites`. A second report of one `fault` only updates the first."""
        site, line = sites[0], line or sites[0].line
        key = (self.rank, (site.file, line) if fault is None else fault)
        old = self.record.found.get(key)
        if old is None or (old.id, old.site.file, old.line) == (id, site.file, line):
            self.record.found[key] = Finding(id, self.rank, site, line, evidence, sites[1:], vague)
            self.record.changed |= old is None
