"""`smallnet show`."""

from smallnet.cli.common import ModelArgument
from smallnet.cli.summary import counted, print_columns, print_summary, printable
from smallnet.errors import ModelFileError


def show(model: ModelArgument) -> None:
    """Describe a model: what it is made of, how well it did, and the inputs it was trained on."""
    from smallnet.loading import load
    from smallnet.network import Network

    loaded = load(model)
    if isinstance(loaded, Network):
        weights, (inputs,) = sum(array.size for array in loaded.weights), loaded.input_shape
        print(f"A network with {counted(inputs, 'input')} and {counted(weights, 'weight')},", end=" ")
        print(f"trained for {counted(loaded.epochs_trained, 'epoch')}:", *loaded.layers, sep="\n  ")
        return
    try:
        print_summary(loaded)
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
    ):  # nothing else reads the summary, so nothing checked it
        raise ModelFileError(f"{model} has a summary that smallnet did not write.") from None
    ranges = zip(loaded.inputs.names, loaded.inputs.low, loaded.inputs.high, strict=True)
    print()
    print_columns(
        [["Input", "From", "To"], *([f"  {printable(name)}", f"{a:.12g}", f"{b:.12g}"] for name, a, b in ranges)]
    )
    if classes := getattr(loaded.targets, "classes", None):
        print("\nClasses:", ", ".join(map(printable, classes)))
