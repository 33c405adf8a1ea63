"""Long real records, which have no fault log. Faults are added for 14 days in every 35."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from baseline import BoostedTrees
from product import DAY, Array, Product, epoch, read

MONTH = 30.4 * DAY
LASTS = 14 * DAY
# A channel, and its faulty values from the healthy ones and the share of the fault that has run.
Fault = tuple[str, Callable[[Array, Array], Array]]
Record = tuple[pd.DataFrame, pd.DataFrame]

WIND: list[Fault] = [
    ("P_avg", lambda values, _: values * 0.95),
    ("P_avg", lambda values, _: values * 0.9),
    ("P_avg", lambda values, _: values * 0.8),
    ("Ba_avg", lambda values, _: values + 2),
    ("Ws_avg", lambda values, _: values * 0.9),
]
TURBINE: list[Fault] = [
    ("TEY", lambda values, _: values * 0.98),
    ("CDP", lambda values, _: values * 0.99),
    ("TAT", lambda values, _: values + 5),
    ("AFDP", lambda values, share: values + 4 * share),
    ("NOX", lambda values, _: values + 30),
]


def year_and_next(table: pd.DataFrame, year: int) -> Record:
    first, second, end = (epoch(f"{year + step}-01-01") for step in range(3))
    return table.loc[first : second - 1], table.loc[second : end - 1]


def study(method: Product | BoostedTrees, records: list[Record], faults: list[Fault]) -> str:
    """A fault is caught by a call that names it first or second, and does not come without it."""
    others, months, flags, caught = 0, 0.0, [], []
    for healthy, later in records:
        method.train(healthy)
        clean, time = method.replay(later), later.index.to_numpy()
        others, months = others + len(clean.fresh()), months + (time[-1] - time[0]) / MONTH
        flags.append(clean.flagged)
        starts = np.arange(time[0] + 10 * DAY, time[-1] - LASTS, 35 * DAY)
        for channel, change in faults:
            faulty = later.copy()
            for start in starts:
                during = (time >= start) & (time < start + LASTS)
                share = (time[during] - start) / LASTS
                faulty.loc[during, channel] = change(later[channel].to_numpy()[during], share)
            anyway = [call.time for call in clean.calls if channel in call.leading]
            named = [
                call.time
                for call in method.replay(faulty).calls
                if channel in call.leading and all(abs(call.time - at) > DAY for at in anyway)
            ]
            caught += [any(0 <= at - start < LASTS for at in named) for start in starts]
    return (
        f"{np.mean(caught):.0%} of {len(caught)} faults caught; {others / months:.2f} other calls "
        f"a month; {np.concatenate(flags).mean():.1%} of the time flagged"
    )


def beside_trees(product: Product, records: list[Record], faults: list[Fault]) -> Iterator[str]:
    yield f"offkilter: {study(product, records, faults)}"
    yield f"boosted trees: {study(BoostedTrees(), records, faults)}"


def wind(product: Product) -> Iterator[str]:
    tables = [read(product.data / "wind" / f"{name}.csv.gz") for name in ("R80711", "R80721")]
    return beside_trees(product, [year_and_next(table, 2014) for table in tables], WIND)


def turbine(product: Product) -> Iterator[str]:
    table = read(product.data / "gasturbine" / "2011-2013.csv.gz")
    return beside_trees(product, [year_and_next(table, year) for year in (2011, 2012)], TURBINE)
