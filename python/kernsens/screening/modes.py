"""Splits first-order HSIC over the Mercer modes of the Sobolev kernel."""

import numpy as np

from kernsens._base.blas import serial_blas
from kernsens._base.costs import COSTS
from kernsens._base.docstrings import other_parameters_from
from kernsens._base.progress import whole_call
from kernsens._base.schedule import SERIAL, Scheduler
from kernsens._base.types import Data, Floats, Progress, Workers
from kernsens._base.validate import integer, listing, member, seed_from, warn
from kernsens.kernels import Linear, Sobolev
from kernsens.kernels.columns import Kernels
from kernsens.kernels.sobolev import require_sobolev
from kernsens.matrices.moments import Estimator
from kernsens.runs.failures import FailureCodes, FailureRule
from kernsens.runs.laws import Marginals
from kernsens.runs.table import as_table
from kernsens.screening.aliases import Aliases
from kernsens.screening.analyses.hsic import analyse
from kernsens.screening.hsic import hsic
from kernsens.screening.inference.significance import default_test
from kernsens.screening.inputs.independence import independent_runs
from kernsens.screening.inputs.reading import read, read_columns
from kernsens.screening.inputs.samples import Sample
from kernsens.screening.inputs.study import open_study
from kernsens.screening.inputs.targets import Weighting
from kernsens.screening.inputs.variables import GAUSSIAN, SOBOLEV, Variables, input_variables
from kernsens.screening.results import DependenceSpectrum
from kernsens.screening.sums.averaged import Pairing, pair_seconds, sums_by_route
from kernsens.screening.sums.hsic import Needs, hsic_sums
from kernsens.screening.sums.routes import Algorithm, with_moments


@other_parameters_from(hsic)
@serial_blas()
@whole_call()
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
    block_size: int | str = "auto",
    check_design: bool = True,
    drop_missing: bool = False,
    failure_codes: FailureCodes = "auto",
    workers: Workers = None,
    progress: Progress = None,
) -> DependenceSpectrum:
    """The shape of each input's effect: mode 1 is monotone, 2 a U, and later ones oscillate.

    Parameters
    ----------
    n_modes : int
        How many modes to give.
    kernel : Sobolev
        Whose eigenpairs (λ_j, φ_j) are the modes.
    estimator : {"v", "u"}
        The V-statistic keeps shares between 0 and 1, with a sum that tends to 1.

    Returns
    -------
    DependenceSpectrum
        Its share[i, j] is λ_j HSIC(φ_j ⊗ φ_j, L) over input i's whole HSIC.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 200)
    >>> dependence_spectrum(x, x**2).share.argmax() + 1
    np.int64(2)
    """
    kernel, n_modes = require_sobolev(kernel), integer("n_modes", n_modes)
    statistic, scheduler = member("estimator", estimator, Estimator), Scheduler(workers, progress)
    study = open_study(X, y, FailureRule.of(drop_missing, failure_codes), output_kernel, target)
    (table, outputs, *_), survey = independent_runs(study.parts[0], check_design)
    if any(table.categorical):
        names = listing(np.array(table.names)[table.categorical])
        raise ValueError(f"categories have no order, so a dependence on them has no shape: {names}")
    inputs = input_variables(table, kernel, marginals, None, anova=False)
    test = default_test(table.n, table.d)
    pairing = Pairing.of(table.n, Algorithm.AUTO, block_size, Estimator.U, seed_from(None))
    whole = analyse(None, statistic, test, pairing, scheduler, inputs, outputs)
    if aliases := Aliases.of(study.parts[0], inputs, survey, scheduler):
        whole = aliases.applied(whole)
    output, seconds = read(outputs), 3 * COSTS.sort * table.n * table.d * n_modes
    if whole.shared["block_size"] == table.n:
        output = with_moments(output, pairing.algorithm, table.d * n_modes, scheduler)
        pairing = pairing._replace(block_size=table.n)
    else:
        seconds += pair_seconds(inputs, [output] * table.d, pairing.block_size)
    batches = inputs.batches()
    modes = scheduler.map(
        _modes,
        ((inputs.select(batch), kernel, output, n_modes, statistic, pairing) for batch in batches),
        count=len(batches),
        seconds=seconds,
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


def _modes(
    inputs: Variables,
    kernel: Sobolev,
    output: Sample,
    n_modes: int,
    estimator: Estimator,
    pairing: Pairing,
) -> Floats:
    """(inputs, n_modes). φ ⊗ φ is the linear kernel of φ(x)."""
    sample = read_columns(inputs)
    unit = np.clip(sample.values() + 0.5, 0, 1)
    features = as_table(np.hstack([kernel.eigenfunctions(row, n_modes) for row in unit]))
    linear = input_variables(features, Linear(), "rank", None, anova=False)
    if pairing.block_size == inputs.n:
        values = hsic_sums(linear, [output], pairing.algorithm, Needs(), SERIAL).hsic(estimator)
    else:
        each = sums_by_route(linear, [output], pairing, Needs(), SERIAL)
        values = np.hstack([own.sums.hsic(Estimator.U) for own in each])
    return values.reshape(-1, n_modes) * sample.weight * kernel.eigenvalues(n_modes)
