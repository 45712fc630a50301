import argparse
import pkgutil
from importlib import import_module

import benchmarks
from benchmarks import bench

SUPPORT = {"__main__", "bench", "crowd", "seed"}
NAMES = [m.name for m in pkgutil.iter_modules(benchmarks.__path__) if m.name not in SUPPORT]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=benchmarks.__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(NAMES)}; default all")
parser.add_argument("--scale", type=float, default=1, help="multiply every input's size")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(NAMES):
    parser.error(f"no benchmark named {', '.join(unknown)}")

with bench.installation():
    for name in arguments.names or NAMES:
        import_module(f"benchmarks.{name}").run(arguments.scale)
