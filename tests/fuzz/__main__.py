"""Runs a range of seeds and prints each kernel that fails. From tests/: `jumar run -m fuzz FIRST COUNT [--shrink]`."""

import argparse
import sys

from .generator import generate
from .shrink import shrink

parser = argparse.ArgumentParser(prog="jumar run -m fuzz", description=__doc__)
parser.add_argument("first", type=int)
parser.add_argument("count", type=int)
parser.add_argument("--shrink", action="store_true", help="cut each failing kernel down before printing it")
parser.add_argument("--verbose", action="store_true", help="print every kernel before it runs, to find a crash")
options = parser.parse_args()

failed = []
for seed in range(options.first, options.first + options.count):
    case = generate(seed)
    if options.verbose:
        print(f"# seed {seed}\n{case}", flush=True)
    if case.fault():
        failed.append(seed)
        case = shrink(case) if options.shrink else case
        print(f"# seed {seed}: {case.fault()}\n{case}", flush=True)
print(f"{len(failed)} of {options.count} seeds failed: {failed}")
sys.exit(bool(failed))
