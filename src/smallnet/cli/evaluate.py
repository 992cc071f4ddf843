"""`smallnet evaluate`."""

import json

from smallnet.cli.common import (
    DecimalOption,
    EncodingOption,
    JsonOption,
    ModelArgument,
    TableArgument,
    load_table_model,
)
from smallnet.cli.summary import note_extrapolation, print_evaluation


def evaluate(
    model: ModelArgument,
    table: TableArgument,
    encoding: EncodingOption = None,
    decimal: DecimalOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a model's error on a table that has the true values."""
    scores = load_table_model(model).evaluate(table, encoding=encoding, decimal=decimal)
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_evaluation(scores)
    note_extrapolation(scores["extrapolated_rows"], scores["rows"])
