"""Splits first-order HSIC over the Mercer modes of the Sobolev kernel."""

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Progress, Workers
from kernsens._base.validate import choice, integer, listing, warn
from kernsens.kernels import Linear, Sobolev
from kernsens.kernels.columns import Kernels
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.runs.table import as_table
from kernsens.screening.hsic import find_hsic
from kernsens.screening.inference.significance import Test
from kernsens.screening.inputs.samples import read, read_scalars
from kernsens.screening.inputs.study import open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Columns, input_columns
from kernsens.screening.results import DependenceSpectrum
from kernsens.screening.sums.hsic import analyse, summarise_for
from kernsens.screening.sums.summaries import Variables


@serial_blas()
def dependence_spectrum(
    X: Data,
    y: Data,
    n_modes: int = 8,
    *,
    kernel: Sobolev = SOBOLEV,
    output_kernel: Kernels = GAUSSIAN,
    marginals: Marginals = "rank",
    estimator: str = "v",
    target: Weighting | None = None,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    workers: Workers = None,
    progress: Progress = None,
) -> DependenceSpectrum:
    """The shape of each input's effect: mode 1 is monotone, 2 a U, and later ones oscillate.

    share[i, j] is λ_j HSIC(φ_j ⊗ φ_j, L) over the input's whole first-order HSIC. The V-statistic
    is the default because it keeps shares between 0 and 1, with a sum that tends to 1.

    >>> x = np.linspace(-1, 1, 200)
    >>> dependence_spectrum(x, x**2).share.argmax() + 1
    np.int64(2)
    """
    if not isinstance(kernel, Sobolev):
        raise TypeError(f"kernel must be a Sobolev kernel, whose modes are known; got {kernel!r}")
    n_modes = integer("n_modes", n_modes)
    choice("estimator", estimator, ("u", "v"))
    study = open_study(X, y, FailureRule.of(drop_missing, failure_codes), output_kernel, target)
    table, outputs, _ = study.parts[0]
    if any(table.categorical):
        names = listing(np.array(table.names)[table.categorical])
        raise ValueError(f"categories have no order, so a dependence on them has no shape: {names}")
    scheduler = Scheduler(workers, progress)
    inputs = input_columns(table, kernel, marginals, None, anova=False)
    testing = Test.of("spectral", 999, None, inputs.n, inputs.count)
    whole = find_hsic(inputs, outputs, None, estimator, testing, "auto", scheduler)
    output = summarise_for(read(outputs), "auto", table.d * n_modes, scheduler)
    batches = inputs.batches()
    modes = scheduler.map(
        _modes,
        ((inputs.select(batch), output, n_modes, estimator) for batch in batches),
        count=len(batches),
        seconds=6e-8 * table.n * table.d * n_modes,
        label="Modes",
        blas=True,
    )
    fields = study.fields([whole])
    defined = np.isfinite(fields.pop("r2"))  # or else there has been a warning
    if (empty := defined & (fields["hsic"] <= 0)).any():
        names = listing(np.array(table.names)[empty])
        warn(f"the HSIC of {names} is not positive, so there is nothing to share: NaN")
    del fields["algorithm"]
    share = np.concatenate(modes) / np.where(defined & ~empty, fields["hsic"], np.nan)[:, None]
    return DependenceSpectrum(**fields, share=share)


def _modes(columns: Columns, output: Variables, n_modes: int, estimator: str) -> Floats:
    """(inputs, n_modes). φ ⊗ φ is the linear kernel of φ(x)."""
    sample = read_scalars(columns)
    kernel = sample.kernel
    assert isinstance(kernel, Sobolev)
    unit = np.clip(sample.in_run_order(sample.ascending) + 0.5, 0, 1)
    features = as_table(np.hstack([kernel.eigenfunctions(row, n_modes) for row in unit]))
    linear = input_columns(features, Linear(), "rank", None, anova=False)
    values = analyse(linear, [output], "auto", None, SERIAL).hsic(estimator)
    return values.reshape(-1, n_modes) * sample.weight * kernel.eigenvalues(n_modes)
