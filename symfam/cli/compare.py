"""symfam compare"""

from argparse import Namespace

from symfam.cli.datasets import candidates
from symfam.cli.fit import as_json, finite
from symfam.cli.output import print_json
from symfam.cli.status import Status
from symfam.cli.typesetting import printable
from symfam.inference.comparison import compared


def run(arguments: Namespace) -> Status:
    with candidates(arguments) as fitting:
        comparison = compared(fitting)
        names = {name: [s.name for s in record.split.density.parameters.symbols] for name, record, _ in fitting}
        if arguments.json:
            rows = (
                (row, as_json(row.fit, names[row.name]) if row.fit else {"notes": [row.note]})
                for row in comparison.rows
            )
            print_json([{"name": row.name, **figures, "ks": finite(row.ks)} for row, figures in rows])
        else:
            text = comparison.to_latex().rstrip() if arguments.latex else repr(comparison)
            print(*map(printable, text.split("\n")), sep="\n")
    return Status.SUCCESS
