"""Data with real or published faults."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from scipy import signal, stats
from scipy.io import wavfile

from product import Array, Product, epoch, read

TEP_ONSET = 160
NAB_FAULTS = ("2013-12-10 06:25", "2013-12-15 17:50", "2014-01-27 14:20", "2014-02-07 14:55")
NAB_FAULT_SECONDS = 169_800
# The snapshot where each run's healthy life ends: model-labelled, from the spectra.
FEMTO_HEALTHY = {"1_1": 1050, "1_2": 700, "2_1": 135, "2_2": 175, "3_1": 485, "3_2": 1420}
IMS_HEALTHY = 520


def stretches(flags: Array) -> int:
    return int((np.diff(flags.astype(int), prepend=0) > 0).sum())


def excerpt(product: Product, source: Path, start: int, stop: int) -> Path:
    header, *rows = source.read_text().splitlines(keepends=True)
    (product.scratch / "excerpt.csv").write_text(header + "".join(rows[start:stop]))
    return product.scratch / "excerpt.csv"


def tep(product: Product) -> Iterator[str]:
    folder = product.data / "tep"
    product.train(folder / "train.csv")
    runs = {it: product.replay(folder / f"fault{it:02}.csv").flagged for it in range(1, 22)}
    normal = product.replay(folder / "normal.csv").flagged
    healthy = np.concatenate([normal, *(run[:TEP_ONSET] for run in runs.values())])
    faulty = np.concatenate([run[TEP_ONSET:] for it, run in runs.items() if it not in (3, 9, 15)])
    yield f"{faulty.mean():.1%} of faulty samples flagged, and {healthy.mean():.1%} of healthy ones"


def skab(product: Product) -> Iterator[str]:
    labels, flags = [], []
    for file in sorted((product.data / "skab").glob("*-[0-9][0-9].csv")):
        product.train(excerpt(product, file, 0, 400), "--ignore", "anomaly,changepoint")
        flags.append(product.replay(file).flagged[400:])
        labels.append(np.loadtxt(file, delimiter=";", skiprows=401, usecols=9) > 0)
    faulty, flagged = np.concatenate(labels), np.concatenate(flags)
    f1 = 2 * (faulty & flagged).sum() / (faulty.sum() + flagged.sum())
    yield f"F1 {f1:.2f}, with {flagged[~faulty].mean():.0%} of healthy samples flagged"


def plant(product: Product) -> Iterator[str]:
    source = product.data / "petrobras" / "plant.csv"
    product.train(excerpt(product, source, 144, 2304))
    flagged = product.replay(source).flagged
    fault = flagged[2664:2701]
    found = f"flagged after {5 * fault.argmax()} minutes" if fault.any() else "missed"
    yield f"{stretches(flagged[2304:2664])} false alarms in 30 hours; the fault is {found}"


def wells(product: Product) -> Iterator[str]:
    files, false, found = sorted((product.data / "wells").glob("*.gz")), 0, 0
    for table in map(read, files):
        labels = table.pop("class")
        table = table.dropna(axis=1, how="all")
        trained = int(0.6 * (labels == 0).sum())
        product.train(table.iloc[:trained])
        outcome = product.replay(table.iloc[trained:])
        false += int((outcome.fresh() <= labels.index[labels == 0][-1]).sum())
        found += bool(outcome.flagged[np.argmax(labels > 0) - trained :][:300].any())
    yield f"{found} of {len(files)} flagged within five minutes; {false} false calls"


def temperature(product: Product) -> Iterator[str]:
    table = read(product.data / "nab" / "machine_temperature.csv")
    table, cut = table[~table.index.duplicated()].sort_index(), epoch("2013-12-10")
    product.train(table.loc[: cut - 1])
    calls = product.replay(table.loc[cut:]).fresh()
    since = np.array([calls - epoch(start) for start in NAB_FAULTS])
    inside = (since >= 0) & (since <= NAB_FAULT_SECONDS)
    yield f"{inside.any(1).sum()} of 4 faults; {(~inside.any(0)).sum()} false calls in 64 days"


def run_to_failure(
    product: Product, snapshots: Array, healthy: int, rate: int, gap: int
) -> tuple[bool, int, int]:
    """Whether it raised falsely, its lead in snapshots, and the lead of an RMS threshold."""
    start, stop = int(0.1 * healthy), int(0.6 * healthy)

    def saved(name: str, indices: range) -> Path:
        folder = product.scratch / f"{name}-{len(snapshots)}"
        folder.mkdir()
        for index in indices:
            time = datetime(2020, 1, 1) + timedelta(seconds=gap * index)
            wavfile.write(folder / f"{time:%Y%m%dT%H%M%SZ}.wav", rate, snapshots[index])
        return folder

    def lead(flags: Array) -> int:
        """From the first flag after which flags stand for 80% of the remaining life."""
        share = np.cumsum(flags[::-1])[::-1] / np.arange(len(flags), 0, -1)
        lasting = np.flatnonzero((flags & (share >= 0.8))[healthy:])
        return len(flags) - healthy - int(lasting[0]) if len(lasting) else 0

    product.train(saved("healthy", range(start, stop)))
    flagged, rms = product.replay(saved("all", range(len(snapshots)))).flagged, snapshots.std(1)
    over = rms > rms[start:stop].mean() + 3 * rms[start:stop].std()
    three_running = signal.lfilter(np.ones(3), 1, over) > 2.5
    return bool(flagged[stop:healthy].any()), lead(flagged), lead(three_running)


def bearings(product: Product) -> Iterator[str]:
    def snapshots(file: str, points: int) -> Array:
        return np.fromfile(product.data / f"{file}.s16le", "<i2").reshape(-1, points)

    ims = snapshots("ims/test2-bearing1", 20480)[:982]
    false, ours, rms = run_to_failure(product, ims, IMS_HEALTHY, 20000, 600)
    yield f"IMS: {ours / 6:.1f} hours of warning, {false:d} false; RMS gives {rms / 6:.1f}"
    runs = [
        run_to_failure(product, snapshots(f"femto/bearing{name}", 2560), healthy, 25600, 10)
        for name, healthy in FEMTO_HEALTHY.items()
    ]
    # A run that cried wolf earns no lead. A minute is added to both sides to keep the ratio finite.
    ratio = stats.gmean([((0 if false else ours) + 6) / (rms + 6) for false, ours, rms in runs])
    yield f"FEMTO: {ratio:.1f} times the lead of RMS; {sum(run[0] for run in runs)} false"
