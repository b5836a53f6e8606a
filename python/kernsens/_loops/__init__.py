"""The compiled loops, each loaded in the best instruction set that this processor runs."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

from kernsens._loops import cpu

_MODULES = [
    "elementary",
    "fourier",
    "moments",
    "ordering",
    "quadrants",
    "surface",
    "sweeps",
    "tiles",
]

_runnable = cpu.supported()
AVAILABLE = _runnable + ["checked"] * bool(find_spec(f"{__name__}.{_MODULES[0]}_checked"))
ISA = os.environ.get("KERNSENS_ISA") or _runnable[-1]
if ISA not in AVAILABLE:
    raise ImportError(f"KERNSENS_ISA is {ISA!r}, but this machine and build offer {AVAILABLE}")

for _name in _MODULES:
    _module = import_module(f"{__name__}.{_name}_{ISA}")
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = _module
