"""The command line's grammar."""

import argparse
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import kernsens as ks
from kernsens._base.result import printable
from kernsens.screening.inference.significance import TESTS
from kernsens.subspaces.gradients import GRADIENT_METHODS
from kernsens.subspaces.methods import METHODS

KERNELS = {
    "gaussian": ks.Gaussian(),
    "laplace": ks.Laplace(),
    "matern32": ks.Matern(1.5),
    "matern52": ks.Matern(2.5),
    "rational-quadratic": ks.RationalQuadratic(),
    "inverse-multiquadric": ks.InverseMultiquadric(),
    "linear": ks.Linear(),
    "distance": ks.Distance(),
    "sobolev1": ks.Sobolev(1),
    "sobolev2": ks.Sobolev(2),
}
_COLUMNS: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN"}
_EXAMPLES = {
    "demo": "  kernsens demo",
    "screen": """\
  kernsens screen runs.csv -y Tmax
  kernsens screen runs.csv -y Tmax -x 'p_*' --above 95% --report study.html --save model.npz
  kernsens screen runs.csv -y 'T_*' --curve
  kernsens screen 'campaign/*.parquet' -y Tmax --method hsic --scheduler tcp://head:8786
  kernsens screen inputs.parquet outputs.parquet --method hsic --per-output -o indices.csv""",
    "emulate": """\
  kernsens emulate runs.csv -y Tmax --save model.npz
  kernsens emulate runs.csv -y lift --gradients 'dlift*' --report model.html""",
    "reduce": """\
  kernsens reduce runs.csv -y lift --gradients 'dlift*' --bootstrap 200
  kernsens reduce runs.csv -y lift --nonlinear --save model.npz""",
    "predict": "  kernsens predict model.npz new.csv -o predictions.csv",
    "suggest": """\
  kernsens suggest model.npz -n 20 -o next.csv
  kernsens suggest model.npz -n 20 --above 900""",
}


class Threshold(NamedTuple):
    value: float
    is_percent: bool  # whether it names a quantile of the runs' outputs

    @classmethod
    def parse(cls, text: str) -> "Threshold":
        try:
            threshold = cls(float(text.removesuffix("%")), text.endswith("%"))
        except ValueError:
            raise argparse.ArgumentTypeError(
                f"expected a value such as 900 or 95%; got {text!r}"
            ) from None
        if threshold.is_percent and not 0 < threshold.value < 100:
            raise argparse.ArgumentTypeError(f"a quantile lies between 0% and 100%; got {text}")
        return threshold

    def __str__(self) -> str:
        return f"{self.value:g}" + "%" * self.is_percent


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # or -1e30 is taken for an option

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"kernsens: error: {printable(message)} (see {self.prog} --help)\n")


class _ReadingOption(argparse.Action):
    """Fills `options.reading`: by the file of the last --for, or None, the options given."""

    def __call__(self, _: Any, options: Any, value: Any, flag: str | None = None) -> None:
        given = options.reading.setdefault(options.reading_for, {})
        if self.dest == "skip":
            value |= given.get("skip", set())
        given[self.dest] = self.const if self.nargs == 0 else value


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = _Parser(
        prog="kernsens",
        description="Which inputs of a simulator matter, and which combinations of them.",
        epilog="examples:\n" + "\n".join(text.splitlines()[0] for text in _EXAMPLES.values()),
        **style,
    )
    parser.add_argument("--version", action="version", version=f"kernsens {ks.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        epilog = f"examples:\n{_EXAMPLES[name]}"
        return commands.add_parser(name, help=purpose, description=purpose, epilog=epilog, **style)

    _running(command("demo", "run the whole workflow on built-in models"))
    _screen(command("screen", "find the inputs that an output depends on"))
    _emulate(command("emulate", "fit a model of the simulator, and measure its error"))
    _reduce(command("reduce", "find the combinations of inputs that explain an output"))
    _predict(command("predict", "evaluate a saved model at new points"))
    _suggest(command("suggest", "write the next runs to make, as CSV"))
    options = parser.parse_args(arguments)
    if options.command in ("screen", "emulate", "reduce"):
        # A list may have swallowed the file.
        for columns in options.y, options.x, options.ignore, options.failure_codes:
            if not options.files and len(columns) > 1 and Path(columns[-1]).is_file():
                options.files = [Path(columns.pop())]
        if not options.files:
            parser.error("give one file of runs, or a file of inputs and a file of outputs")
    return options


def _screen(parser: argparse.ArgumentParser) -> None:
    _study(parser)
    add = parser.add_argument_group("analysis").add_argument
    add(
        "--method",
        choices=["screen", "anova", "hsic"],
        help="screen (default) takes any design and the fewest runs; or one of the HSIC tests",
    )
    event: dict[str, Any] = {"type": Threshold.parse, "metavar": "VALUE"}
    add(
        "--above",
        **event,
        help="explain whether the output exceeds this, or a quantile such as 95%%",
    )
    add("--below", **event, help="or whether it falls short of this")
    add("--shape", choices=["step", "exponential", "logistic"], default="step", help="of the event")
    add("--per-output", action="store_true", help="analyse several outputs one by one, not jointly")
    add(
        "--curve",
        action="store_true",
        help="the outputs are a curve, named like T_0.5 by their times",
    )
    add("--group", action="append", default=[], metavar="NAME=COLUMNS", help="treat as one input")
    add("--fdr", type=float, metavar="LEVEL", help="the false discovery rate (default: 0.05)")
    add("--fwer", type=float, metavar="LEVEL", help="or the chance of any false discovery")
    add = parser.add_argument_group(
        "for anova and hsic (without --method, these ask for anova)"
    ).add_argument
    add(
        "--conditional",
        action="store_true",
        help="analyse the dependence within the event, by hsic",
    )
    add("--kernel", choices=KERNELS, metavar="NAME", help=f"of the inputs: {', '.join(KERNELS)}")
    add("--output-kernel", choices=KERNELS, metavar="NAME", help="default: gaussian")
    add("--estimator", choices=["u", "v"], help="unbiased (default) or V-statistic")
    add("--test", choices=TESTS, help="default: spectral")
    add("--permutations", type=int, metavar="N", help="default: 999")
    add("--block-size", type=int, metavar="N", help="runs per block (default: all, up to 20,000)")
    add("--assume-independent", action="store_true", help="whatever the inputs and runs look like")
    _saving(parser)
    _results(parser)
    add = parser.add_argument_group("on a cluster").add_argument
    add("--scheduler", metavar="ADDRESS", help="of Dask, whose workers can all read the files")


def _emulate(parser: argparse.ArgumentParser) -> None:
    _study(parser)
    _model(parser)
    _results(parser)


def _model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--gradients", **_COLUMNS, help="derivatives, named after the inputs or in their order")
    add(
        "--gradient-units",
        choices=["inputs", "scaled"],
        default="inputs",
        help="with respect to the inputs (default), or to those scaled to [-1, 1] by --bounds",
    )
    add("--weights", metavar="COLUMN", help="a weight for each run")
    _saving(parser)


def _saving(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("saving").add_argument
    add("--save", type=Path, metavar="FILE.npz", help="the model, for kernsens predict and suggest")
    add("--save-runs", action="store_true", help="with the outputs of all runs, for its plots")


def _reduce(parser: argparse.ArgumentParser) -> None:
    _study(parser)
    _model(parser)
    add = parser.add_argument_group("analysis").add_argument
    add("--gradient-method", choices=GRADIENT_METHODS, default="surrogate", help="to estimate them")
    add(
        "--dim",
        metavar="N|RULE",
        help="a number, cv (default), energy, gap or ladle; 1 if nonlinear",
    )
    add("--bootstrap", type=int, default=0, metavar="N", help="replicates, for intervals")
    add("--nonlinear", action="store_true", help="nonlinear combinations, on Fourier features")
    add("--method", choices=METHODS, help="if nonlinear (default: aligned)")
    add("--n-features", type=int, metavar="N", help="if nonlinear (default: 1000)")
    add("--lengthscale", type=float, metavar="VALUE", help="if nonlinear (default: tuned)")
    _results(parser)


def _predict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="as written by --save")
    parser.add_argument("file", type=Path, help="new points, with the model's inputs as columns")
    parser.add_argument("--drop-missing", action="store_true", help="leave out incomplete points")
    _reading(parser)
    _results(parser)


def _suggest(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="as written by --save")
    parser.add_argument("-n", type=int, default=10, help="how many runs (default: 10)")
    parser.add_argument("-y", metavar="OUTPUT", help="which output, if the model has several")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.csv", help="default: print them")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    add = parser.add_argument_group("what they are for").add_mutually_exclusive_group().add_argument
    add("--goal", choices=["accuracy", "minimize", "maximize"], help="default: accuracy")
    add("--above", type=float, metavar="VALUE", help="the probability of exceeding this")
    add("--below", type=float, metavar="VALUE", help="or of falling short of this")


def _study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="text, Parquet, Excel, NumPy or MATLAB: the runs, or their inputs then outputs; "
        "or a folder or quoted pattern of CSV or Parquet files",
    )
    add = parser.add_argument_group(
        "columns (names in any case, patterns, or numbers from 1)"
    ).add_argument
    add("-y", **_COLUMNS, help="the outputs (default: all of a second file)")
    add("-x", **_COLUMNS, help="the inputs (default: all other columns, except run labels)")
    add("--ignore", **_COLUMNS, help="columns to leave out")
    add("--categorical", **_COLUMNS, help="columns whose values are labels, exactly as written")
    add(
        "--bounds",
        "--marginals",
        type=Path,
        metavar="FILE",
        help="a table of the inputs' laws: name, lower, upper; optionally law, mean, std",
    )
    add = parser.add_argument_group("failed runs").add_argument
    add("--drop-missing", action="store_true", help="leave out runs that lack a value")
    add(
        "--failure-codes",
        nargs="+",
        action="extend",
        default=[],
        metavar="VALUE",
        help="outputs that mark them, or none (default: a far outlier like -9999 or 1e30)",
    )
    _reading(parser)


def _reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading (needed only when a message asks)")
    add = partial(group.add_argument, action=_ReadingOption, default=argparse.SUPPRESS)
    add("--sep", type=_separator, help="the separator: a character, tab or space")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", nargs=0, const=True, help="the first row has names")
    add("--no-header", dest="header", nargs=0, const=False, help="it has none")
    add("--skip", type=_lines, metavar="LINES", help="to pass over, such as 1-3,5")
    add("--sheet", help="of a workbook")
    add("--encoding", help="if not UTF-8, UTF-16 or Windows-1252")
    group.add_argument(
        "--for",
        dest="reading_for",
        type=Path,
        metavar="FILE",
        help="the reading options that follow are for this file alone",
    )
    parser.set_defaults(reading={})


def _results(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add("--json", action="store_true", help="print JSON in place of the table")
    add("-o", "--output", type=Path, metavar="FILE", help="also write .csv or .json")
    add("--report", type=Path, metavar="FILE.html", help="also write a page with plots")
    _running(parser)


def _running(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("running").add_argument
    add("--seed", type=int, default=0, metavar="N", help="default: 0, so that a command repeats")
    add("--workers", type=int, metavar="N", help="threads (default: the cores of this job)")
    add("--progress", action=argparse.BooleanOptionalAction, help="default: on a terminal, if slow")


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator) != 1 or not separator.isascii():
        raise argparse.ArgumentTypeError(
            f"expected one ASCII character, tab or space; got {text!r}"
        )
    return separator


def _lines(text: str) -> set[int]:
    try:
        ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected lines such as 1-3,5; got {text!r}") from None
    return {line for ends in ranges for line in range(ends[0], ends[-1] + 1)}
