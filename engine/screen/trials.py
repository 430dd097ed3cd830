"""Every planned trial's outcome, at each setting of the thresholds. No unknown is a negative."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from heldout.engine.numerics.arrays import Flags, Ints
from heldout.engine.screen.flags import flags, truths
from heldout.engine.screen.keys import Designs, labelled
from heldout.engine.screen.layout import Layout
from heldout.engine.screen.levels import from_spec
from heldout.engine.screen.matching import Matching
from heldout.engine.screen.roster import crossed
from heldout.schemas.fingerprint import fingerprint, json_digest
from heldout.schemas.labels import codes
from heldout.schemas.refusal import check_limit
from heldout.schemas.result import Warnings
from heldout.schemas.screen.spec import ScreenSpec

# In this order, a family's event is the greatest of its members' outcomes.
NEGATIVE, UNAVAILABLE, POSITIVE = 0, 1, 2
type Outcomes = NDArray[np.int8]
type Families = list[tuple[Outcomes, Flags]]  # `Trials.events` of each design's two
MOST_OUTCOMES = 2_000_000_000
MOST_RATES = 20_000_000


@dataclass(frozen=True)
class Trials:
    """A condition is a design at a setting, and its number is design × settings + setting."""

    layout: Layout  # whose conditions are the designs
    designs: Designs  # in that order
    settings: dict[str, pl.Series]  # each threshold's level at each
    affected: Flags  # of each of `layout.targets`
    outcomes: list[Outcomes]  # each design's, (targets, settings, replicates)
    row_flags: list[pl.Series]  # at each setting, of each roster row

    @classmethod
    def of(cls, spec: ScreenSpec, matching: Matching, warnings: Warnings) -> Trials:
        layout, designs = matching.layout, matching.roster.designs
        settings = crossed({name: from_spec(own) for name, own in spec.thresholds.items()})
        count, fewer = max(map(len, settings.values()), default=1), "use fewer thresholds"
        trials, rates = len(matching.planned), len(layout.targets.keys)
        if count > 1:
            what = "trials times thresholds"
            check_limit(count * trials, MOST_OUTCOMES, what, fewer, key="thresholds")
            check_limit(count * rates, MOST_RATES, "rates", fewer, key="thresholds")
        affected = truths(spec, matching, warnings)
        row_flags = []
        shapes = zip(layout.targets.counts, layout.replicates.counts)
        outcomes = [
            np.empty((targets, count, replicates), np.int8) for targets, replicates in shapes
        ]
        # NumPy would widen these again at each setting.
        reported, planned = (
            own.astype(np.intp) if count > 1 else own
            for own in (matching.reported, matching.planned)
        )
        for setting, own in enumerate(flags(spec, matching, settings, warnings)):
            flat = np.full(trials, UNAVAILABLE, np.int8)
            flat[reported] = (own.cast(pl.Int8) * POSITIVE).fill_null(UNAVAILABLE).to_numpy()
            row_flags.append(as_flags(flat.take(planned)))
            for design, block in zip(outcomes, layout.blocks(flat)):
                design[:, setting] = block.T
        ordered = designs[designs.places(layout.conditions)]
        return cls(layout, ordered, settings, affected, outcomes, row_flags)

    @cached_property
    def suffixes(self) -> list[str]:
        """What each setting adds to a label."""
        return [f"|{label}" for label in labelled(self.settings)] if self.settings else [""]

    @cached_property
    def conditions(self) -> pl.Series:
        return pl.Series(
            [design + each for design in self.designs.labels for each in self.suffixes]
        )

    def factors(self, conditions: Ints) -> dict[str, pl.Series]:
        """Each factor's level in these conditions, and then each threshold's."""
        design, setting = np.divmod(conditions, len(self.suffixes))
        own = self.designs[design].factors
        return own | {name: levels.gather(setting) for name, levels in self.settings.items()}

    def events(self, design: int, affected: bool) -> tuple[Outcomes, Flags]:
        """A family's outcomes, and which screens are complete: (settings, replicates).

        With no members there are no replicates.
        """
        members = self.outcomes[design][self.affected[self.layout.targets.of(design)] == affected]
        if not len(members):
            none = np.empty((members.shape[1], 0), np.int8)
            return none, none.astype(bool)
        return members.max(axis=0), np.asarray((members != UNAVAILABLE).all(axis=0))


def as_flags(outcomes: Outcomes) -> pl.Series:
    known, positive = pl.Series(outcomes != UNAVAILABLE), pl.Series(outcomes == POSITIVE)
    return pl.select(flag=pl.when(known).then(positive)).to_series()


def evidence(trials: Trials) -> str:
    """Key, truth and availability, sorted by key. A full grid's margins give its keys."""
    layout = trials.layout
    replicates, targets = layout.replicates, layout.targets
    available = [
        np.logical_and.reduce(trials.outcomes[c] != UNAVAILABLE, axis=1)
        .take(np.argsort(targets.codes[targets.of(c)]), axis=0)
        .take(np.argsort(replicates.codes[replicates.of(c)]), axis=1)
        .T.ravel()
        for c in np.argsort(codes(layout.conditions))
    ]
    rows = {"condition": layout.conditions[replicates.condition], "replicate": replicates.labels}
    columns = {"condition": layout.conditions[targets.condition], "target": targets.labels}
    tables = [
        pl.DataFrame(rows)[np.argsort(replicates.keys)],
        pl.DataFrame(columns | {"affected": trials.affected})[np.argsort(targets.keys)],
        pl.DataFrame({"available": np.concatenate(available)}),
    ]
    return json_digest([fingerprint(table) for table in tables])
