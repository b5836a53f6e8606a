"""kernsens suggest."""

import sys
from argparse import Namespace

import pandas as pd

import kernsens as ks
from kernsens._base.files import atomic_write
from kernsens._base.result import Columns
from kernsens.cli.report.delivery import as_csv, check_destinations
from kernsens.cli.study.names import Names
from kernsens.loading import load_model


def run(options: Namespace) -> None:
    if options.output and options.output.suffix.lower() != ".csv":
        raise ValueError(f"-o must end in .csv; got {options.output}")
    check_destinations(options, [options.model])
    model, goal = load_model(options.model), options.goal or "accuracy"
    for side in "above", "below":
        if (threshold := getattr(options, side)) is not None:
            goal = ks.Exceedance(threshold, side)
    output = options.y and Names(model.output_names or []).find([options.y], "-y")[0]
    if not output and goal != "accuracy" and model._q > 1:
        raise ValueError("the model has several outputs; name one with -y")
    names = (model._table or model._population).get().names
    runs = pd.DataFrame(
        model.suggest(options.n, goal, output=output, rng=options.seed), columns=names
    )
    table: Columns = {name: runs[name].tolist() for name in names}
    if options.output:
        with atomic_write(options.output) as file:
            file.write(as_csv(table).encode())
    else:
        sys.stdout.write(as_csv(table))
