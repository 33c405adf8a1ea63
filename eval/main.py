"""Prints the figures of the manual."""

import argparse
import tempfile
from pathlib import Path

import added_faults
import real_faults
import speed
from product import Product

CASES = {
    case.__name__: case
    for case in (
        added_faults.wind,
        added_faults.turbine,
        real_faults.tep,
        real_faults.skab,
        real_faults.plant,
        real_faults.wells,
        real_faults.temperature,
        real_faults.bearings,
        speed.streaming,
        speed.training,
    )
}

parser = argparse.ArgumentParser(prog="eval/run", description=__doc__)
parser.add_argument("binary", type=Path)
parser.add_argument("data", type=Path, help="filled as eval/README.md says")
parser.add_argument("cases", nargs="*", metavar="case", help=", ".join(CASES))
arguments = parser.parse_args()
for name in arguments.cases or CASES:
    if name not in CASES:
        parser.error(f"there is no case {name}")
    with tempfile.TemporaryDirectory() as scratch:
        for line in CASES[name](Product(arguments.binary.resolve(), arguments.data, Path(scratch))):
            print(f"{name:12} {line}", flush=True)
