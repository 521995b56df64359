"""Random corpora for the properties of scores and of the report."""

from dataclasses import replace

from hypothesis import strategies as st

from hf_crf_ner import Example, Span
from hf_crf_ner.core.text.schemes import decode


def tagged_corpora(prefixes="BI"):
    """Sentences of (word, gold tag, predicted tag) rows; the tags may be ill-formed."""
    tags = st.sampled_from(["O", "O", *(f"{p}-{t}" for p in prefixes for t in ("A", "B", "x-y"))])
    words = st.sampled_from("aAbcd")
    agreeing = st.builds(lambda word, tag: (word, tag, tag), words, tags)
    rows = agreeing | st.tuples(words, tags, tags)
    return st.lists(st.lists(rows, max_size=10), min_size=1, max_size=5)


def column(corpus, index):
    return [[row[index] for row in rows] for rows in corpus]


def gold_and_predicted(corpus):
    return tuple(
        list(map(Example, column(corpus, 0), map(decode, column(corpus, side)))) for side in (1, 2)
    )


example_pairs = tagged_corpora().map(gold_and_predicted)


def nested_pairs(rng, count):
    """Gold and predicted examples whose spans nest, cross and share their words."""

    def spans():
        edges = (sorted(rng.sample(range(8), 2)) for _ in range(rng.randrange(5)))
        return [Span(*pair, rng.choice("AB")) for pair in edges]

    gold = [Example(rng.choices("ab", k=7), spans(), overlaps="keep") for _ in range(count)]
    kept = ([span for span in e.spans if rng.random() < 0.5] for e in gold)
    return gold, [replace(e, spans=[*own, *spans()]) for e, own in zip(gold, kept, strict=True)]
