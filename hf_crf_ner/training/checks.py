"""What to tell a user about their data before training on it."""

from collections.abc import Sequence

from hf_crf_ner.core.text.context import context_groups
from hf_crf_ner.core.text.errors import NerError, counted
from hf_crf_ner.core.text.example import Example, placed_name
from hf_crf_ner.core.text.nesting import are_disjoint, by_depth
from hf_crf_ner.tuning.checks import check_dev


def entity_types(train: Sequence[Example], dev: Sequence[Example] | None) -> list[str]:
    """The types that the model will have."""
    types = {span.label for example in train for span in example.spans}
    if not types:
        raise NerError(
            f"The training data has no entities in its {counted(len(train), 'example')}; "
            "check that its tags were read, and are not all O."
        )
    if dev is not None:
        check_dev(dev, types)
    return sorted(types)


def check_overlaps(train: Sequence[Example], *, nested: bool) -> None:
    for index, example in enumerate(() if nested else train):
        if not are_disjoint(example.spans):
            raise NerError(
                f"{placed_name(f'Example {index}', example)} has entities that overlap; learn them "
                'with nested=True (--nested), or read the data with overlaps="longest".'
            )


def nesting_depth(sentences: Sequence[Example]) -> int:
    """How many chains deep a model must be, to learn them."""
    return max([1, *(len(by_depth(sentence.spans).layers) for sentence in sentences)])


def describe_nesting(train: Sequence[Example]) -> str:
    nestings = [by_depth(example.spans) for example in train]
    inner = sum(len(layer) for nesting in nestings for layer in nesting.layers[1:])
    said = f"Nesting: {counted(inner, 'entity lies', 'entities lie')} inside another"
    said += f", up to {nesting_depth(train)} deep." if inner else ", so the model is flat."
    if crossing := sum(len(nesting.crossing) for nesting in nestings):
        said += f" {counted(crossing, 'crosses', 'cross')} another, and cannot be learnt."
    return said


def check_groups(train: Sequence[Example], context_words: int, processes: int) -> None:
    """What is read together must be worth asking for, and enough to share out."""
    sentences = [example for example in train if example.words]
    groups = len(context_groups(sentences, context_words))
    if context_words and groups == len(sentences):
        raise NerError(
            "`context` joins short neighbouring sentences of a document, and the training data has "
            "none; mark documents with -DOCSTART-, a doc_id field or a file each, or leave it out."
        )
    if groups < processes:
        raise NerError(f"There are fewer training examples than the {processes} processes.")
