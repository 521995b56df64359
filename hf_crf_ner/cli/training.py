"""`hf-crf-ner train`."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from inspect import signature
from pathlib import Path

from ..core.folders import CHECKPOINTS, check_target, is_movable
from ..core.schemes import SCHEMES
from ..scoring.scores import score
from .shared_options import add_reading, read_annotated, say


def configure(parser: ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("data", metavar="DATA", help="the annotated training file")
    parser.add_argument("--dev", metavar="FILE", help="held-out data to choose settings on")
    parser.add_argument("--test", metavar="FILE", help="data to score the finished tagger on")
    parser.add_argument("-o", "--output", metavar="DIR", required=True, help="where to save it")
    parser.add_argument("--seed", type=int, default=SUPPRESS, help="default: 42")
    parser.add_argument("--quiet", action="store_true", help="show no progress")
    _add_model(parser)
    _add_fitting(parser)
    _add_decoding(parser)
    add_reading(parser)


# An option that is left out is left out of the call too, so the defaults live in `train` alone.
def _add_model(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the model", argument_default=SUPPRESS).add_argument
    add(
        "--encoder",
        type=lambda name: None if name.lower() == "none" else name,
        metavar="NAME",
        help="a Hub id, a folder, or none for word features alone "
        "(default: distilbert/distilroberta-base, for English)",
    )
    add("--head", choices=("crf", "softmax"), help="default: crf")
    add("--scheme", choices=SCHEMES, help="the model's tags (default: bio)")
    add("--constrained", action=BooleanOptionalAction, help="forbid invalid tags (default: on)")
    add(
        "--word-features",
        nargs="?",
        const=True,
        type=lambda names: [name.strip() for name in names.split(",")],
        metavar="NAME,...",
        help="all, or some of: word, affixes, shape, capitalization, neighbors",
    )
    add("--no-word-features", dest="word_features", action="store_false", help="use none")
    add("--layers", type=_layers, metavar="last|all|N,...", help="encoder layers to average")
    add("--pooling", choices=("first", "mean", "max"), help="how pieces make a word")
    add("--window", type=int, metavar="N", help="pieces that the encoder reads at once")


def _layers(text: str) -> str | list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        return text


def _add_fitting(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("with a frozen encoder", argument_default=SUPPRESS).add_argument
    add("--l2", type=float, metavar="X", help="the penalty on the weights")
    add("--word-l2", type=float, metavar="X", help="the penalty on the word features")
    add = parser.add_argument_group("fine-tuning", argument_default=SUPPRESS).add_argument
    add("--finetune", action="store_true", help="train the encoder too: slower, more accurate")
    add("--epochs", type=float, metavar="N", help="default: 3, or up to 20 on small data")
    add("--batch-size", type=int, metavar="N", help="default: 16")
    add("--learning-rate", type=float, metavar="X", help="the encoder's (default: 5e-5)")
    add(
        "--checkpoint-dir",
        metavar="DIR",
        help="where an interrupted run resumes from (default: the output folder + .checkpoints)",
    )


def _add_decoding(parser: ArgumentParser) -> None:
    title = "the saved decoder (chosen on dev unless given)"
    add = parser.add_argument_group(title, argument_default=SUPPRESS).add_argument
    add("--decoder", choices=("viterbi", "threshold"))
    add("--threshold", type=float, metavar="P", help="the least score of an entity")
    add("--beta", type=float, metavar="B", help="choose for F-beta: 2 favours recall (default: 1)")
    add("--calibrate", action=BooleanOptionalAction, help="calibrate on dev (default: on)")


def run(arguments: Namespace) -> None:
    output = check_target(arguments.output)
    data = read_annotated(arguments.data, arguments).examples
    dev, test = (
        None if path is None else read_annotated(path, arguments).examples
        for path in (arguments.dev, arguments.test)
    )

    from ..training.recipe import train

    keywords = (p.name for p in signature(train).parameters.values() if p.kind is p.KEYWORD_ONLY)
    options = {name: getattr(arguments, name) for name in keywords if name in arguments}
    if options.get("finetune"):
        options.setdefault("checkpoint_dir", _checkpoints_for(output))
    tagger = train(data, dev, progress=not arguments.quiet, **options)
    tagger.save(arguments.output)
    if not arguments.quiet:
        say(f"Saved to {arguments.output}.")
    if test is not None:
        print(score(test, tagger.predict(test), train=data))


def _checkpoints_for(output: Path) -> Path:
    """Beside the model, or inside its folder if that is a mounted or working one."""
    if output.exists() and not is_movable(output):
        return output / CHECKPOINTS
    return output.with_name(output.name + CHECKPOINTS)
