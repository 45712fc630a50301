import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

import benchmarks
from benchmarks import bench

SUPPORT = {"__main__", "bench", "crowd", "seed"}
NAMES = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in SUPPORT]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=benchmarks.__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; default all")
parser.add_argument("--scale", type=float, default=1, help="multiply every input's size")
parser.add_argument(
    "--keep",
    type=Path,
    metavar="DIR",
    help="keep the 5 million seeded receipts (15 GB) in this folder. A later run migrates and"
    " reuses them. Delete it each July, when a year of them falls due",
)
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"no benchmark named {', '.join(unknown)}")

with bench.installation(arguments.keep):
    for name in arguments.names or NAMES:
        import_module(f"benchmarks.{name}").run(arguments.scale)
