"""kernsens emulate."""

from argparse import Namespace

import kernsens as ks
from kernsens.cli.modelling import findings, fitted
from kernsens.cli.report.delivery import deliver


def run(options: Namespace) -> None:
    model, runs, notes = fitted(ks.emulate, options, always_y=True)
    deliver(findings(model, model._columns(), [], runs), options, notes)
