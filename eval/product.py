"""The binary, from outside. Tables have epoch seconds for their index."""

import json
import subprocess
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Array = np.ndarray[Any, Any]
DAY = 86_400


@dataclass
class Call:
    time: float
    leading: list[str]
    is_escalation: bool = False


@dataclass
class Outcome:
    calls: list[Call]
    # For each row, whether a warning or an alarm stands.
    flagged: Array

    def fresh(self) -> Array:
        return np.array([call.time for call in self.calls if not call.is_escalation])


def read(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, index_col=0)
    return table.set_axis(pd.Index([epoch(it) for it in table.index], name="time"))


def epoch(time: str) -> int:
    return int(np.datetime64(time.rstrip("Z"), "s").astype(int))


@dataclass
class Product:
    binary: Path
    data: Path
    scratch: Path

    def run(self, *words: object) -> None:
        subprocess.run([self.binary, *map(str, words)], check=True, stdout=subprocess.DEVNULL)

    def file(self, source: Path | pd.DataFrame) -> Path:
        if isinstance(source, Path):
            return source
        source.to_csv(self.scratch / "table.csv", float_format="%.7g")
        return self.scratch / "table.csv"

    def train(self, source: Path | pd.DataFrame, *options: object) -> None:
        self.run("train", self.file(source), "--output", self.scratch / "model.json", *options)

    def replay(self, source: Path | pd.DataFrame) -> Outcome:
        model, scores, events = (self.scratch / it for it in ("model.json", "s.csv", "e.jsonl"))
        self.run("replay", self.file(source), "-m", model, "--scores", scores, "--events", events)
        calls = [
            Call(
                datetime.fromisoformat(event["time"]).timestamp(),
                [part["channel"] for part in event["contributors"][:2]],
                event["change"] == "escalated",
            )
            for event in map(json.loads, events.read_text().splitlines())
            if event["alarm"] == "condition" and event["occurrence"] == event["id"]
        ]
        flags = pd.read_csv(scores, usecols=["warning", "alarm"])
        return Outcome(calls, flags.any(axis=1).to_numpy())
