"""Units take turns to hold what is extracted from a large body, since a text is stored as one cell."""

import asyncio
import time

from dcrawl.crawl.run.byte_budget import PATIENCE_SECONDS
from dcrawl.crawl.run.unit import Unit, running_unit

_POLL_SECONDS = 0.02


class LargeAnswers:
    """A turn lasts until its unit is committed. It also lapses, as that unit may need a tab that a waiting one has."""

    def __init__(self) -> None:
        self._holder: Unit | None = None
        self._lapses_at = 0.0

    async def turn(self) -> None:
        unit = running_unit()
        if unit is None or unit.changes.is_locked:  # No other unit can be committed before this one.
            return
        while self._is_held_from(unit):
            await asyncio.sleep(_POLL_SECONDS)
        self._holder, self._lapses_at = unit, time.monotonic() + PATIENCE_SECONDS

    def _is_held_from(self, unit: Unit) -> bool:
        holder = self._holder
        return not (holder is None or holder is unit or holder.is_finished or time.monotonic() > self._lapses_at)
