"""What a data scientist would try first: boosted trees predict each channel from the others."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from product import DAY, Array, Call, Outcome

FOLDS = 5
# A call ends once its channel is back within this share of its limit.
CLEARS = 0.7


def daily(errors: Array, index: pd.Index) -> Array:
    rows = int(DAY / np.median(np.diff(index)))
    means: Array = pd.Series(errors).ewm(span=rows, min_periods=rows).mean().abs().to_numpy()
    return np.nan_to_num(means)


def fit(table: pd.DataFrame, channel: str) -> HistGradientBoostingRegressor:
    known = table.dropna(subset=[channel])
    trees = HistGradientBoostingRegressor(random_state=0)
    return trees.fit(known.drop(columns=channel), known[channel])


def errors(trees: HistGradientBoostingRegressor, table: pd.DataFrame, channel: str) -> Array:
    return np.asarray(table[channel] - trees.predict(table.drop(columns=channel)))


class BoostedTrees:
    """A channel calls when its mean error over a day is beyond any on held-out training rows."""

    def train(self, table: pd.DataFrame) -> None:
        self.trees = {channel: fit(table, channel) for channel in table}
        self.limits = {}
        for channel in table:
            unseen = [
                errors(fit(table.drop(table.index[fold]), channel), table.iloc[fold], channel)
                for fold in np.array_split(np.arange(len(table)), FOLDS)
            ]
            self.limits[channel] = daily(np.concatenate(unseen), table.index).max()

    def replay(self, table: pd.DataFrame) -> Outcome:
        ratios = pd.DataFrame(
            {
                channel: daily(errors(trees, table, channel), table.index) / self.limits[channel]
                for channel, trees in self.trees.items()
            }
        )
        out = ratios.where((ratios > 1) | (ratios < CLEARS)).ffill() > 1
        began = out & ~out.shift(fill_value=False)
        calls = [
            Call(table.index[row], list(ratios.iloc[row].nlargest(2).index))
            for row in np.flatnonzero(began.any(axis=1))
        ]
        return Outcome(calls, out.any(axis=1).to_numpy())
