"""kernsens emulate."""

from argparse import Namespace

import kernsens as ks
from kernsens.cli.modelling import fitted
from kernsens.cli.report.delivery import deliver
from kernsens.cli.report.findings import Findings


def run(options: Namespace) -> None:
    model, notes = fitted(ks.emulate, options, always_y=True)
    found = Findings(
        model, model._description(), model._columns(), [], model.to_dict, model._verdict()
    )
    deliver(found, options, notes)
