"""Draws docs/images: the pictures that the pages' own examples save, and the scaling plot."""

import contextlib
import importlib.util
import shutil
import sys
import tempfile
import timeit
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import kernsens as ks
import peers

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
DISTANCE = {"kernel": ks.Distance(), "output_kernel": ks.Distance()}
# Each with the largest n at which it is timed.
CONTENDERS = {
    "OpenTURNS": (peers.openturns, 4000),
    "jaxgsa, one permutation": (lambda X, y: peers.jaxgsa(X, y, 1), 8000),
    "dcor": (peers.dcor, 10**6),
    "kernsens hsic_anova": (ks.hsic_anova, 10**6),
    "kernsens hsic, Distance kernels": (lambda X, y: ks.hsic(X, y, **DISTANCE), 10**7),
    "kernsens hsic": (ks.hsic, 10**7),
}


def examples():
    sys.path.append(str(ROOT / "tests"))
    import pages

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page in pages.PAGES:
            pages.run(page)
        for image in Path().glob("*.png"):
            shutil.copy(image, IMAGES)


def scaling():
    ax = plt.figure(figsize=(7, 4.5), layout="constrained").add_subplot()
    for name, (function, most) in CONTENDERS.items():
        if name.startswith("jaxgsa") and not importlib.util.find_spec("jaxgsa"):
            continue
        sizes = [n for n in (250, 1000, 4000, 8000, 20_000, 10**5, 10**6, 10**7) if n <= most]
        times = []
        for n in sizes:
            X, y = peers.sample(n, 10)
            times.append(
                min(
                    timeit.repeat(
                        lambda f=function, X=X, y=y: f(X, y), number=1, repeat=2 + 3 * (n < 4000)
                    )
                )
            )
        ax.loglog(sizes, times, "o-" if "kernsens" in name else "s--", ms=4, label=name)
        print(name, dict(zip(sizes, np.round(times, 4).tolist(), strict=True)))
    ax.set(xlabel="runs", ylabel="seconds", title="Ten inputs, two cores")
    ax.grid(alpha=0.3)
    ax.legend(frameon=False, loc="lower right")
    ax.figure.savefig(IMAGES / "scaling.png")


if __name__ == "__main__":
    plt.switch_backend("agg")
    for name, draw in {"examples": examples, "scaling": scaling}.items():
        if name in sys.argv or len(sys.argv) == 1:
            draw()
