import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from seqeval.metrics import classification_report

from hf_crf_ner import Example, score
from hf_crf_ner.scoring.significance import fscores, sentence_counts
from tests.scoring.corpora import column, example_pairs, gold_and_predicted, tagged_corpora

MEASURES = ("precision", "recall", "f1")


def positions(span):
    return set(range(span.start, span.end))


RELATIONS = {
    "strict": lambda g, p: positions(g) == positions(p) and g.label == p.label,
    "boundary": lambda g, p: positions(g) == positions(p),
    "type": lambda g, p: bool(positions(g) & positions(p)) and g.label == p.label,
    "partial": lambda g, p: bool(positions(g) & positions(p)),
}


def all_pairs_scores(sentences, relation):
    right = [any(relation(g, p) for g in gold) for gold, predicted in sentences for p in predicted]
    found = [any(relation(g, p) for p in predicted) for gold, predicted in sentences for g in gold]
    precision, recall = (sum(hits) / max(len(hits), 1) for hits in (right, found))
    return pytest.approx([precision, recall, 2 * precision * recall / (precision + recall or 1)])


@given(tagged_corpora("BI") | tagged_corpora("BIES"))
def test_strict_scores_agree_with_seqeval(corpus):
    scores = score(*gold_and_predicted(corpus)).to_dict()
    assume(scores["per_type"])
    theirs = classification_report(
        column(corpus, 1), column(corpus, 2), output_dict=True, zero_division=0
    )
    micro, macro, _ = (theirs.pop(f"{name} avg") for name in ("micro", "macro", "weighted"))
    assert [scores[f"strict_{m}"] for m in MEASURES] == pytest.approx(list(micro.values())[:3])
    assert scores["macro_f1"] == pytest.approx(macro["f1-score"])
    assert scores["per_type"].keys() == theirs.keys()
    for label, row in scores["per_type"].items():
        ours = [row[key] for key in (*MEASURES, "gold")]
        assert ours == pytest.approx(list(theirs[label].values()))


@given(example_pairs)
def test_every_criterion_agrees_with_comparing_all_pairs(pair):
    scores = score(*pair).to_dict()
    sentences = [(gold.spans, predicted.spans) for gold, predicted in zip(*pair, strict=True)]
    for name, relation in RELATIONS.items():
        assert [scores[f"{name}_{m}"] for m in MEASURES] == all_pairs_scores(sentences, relation)
    counts = sentence_counts(pair[0], [spans for _, spans in sentences])
    assert fscores(counts.reshape(-1, 3).sum(0)) == scores["strict_f1"]


@given(example_pairs, example_pairs)
def test_seen_and_unseen_agree_with_removing_the_other_kind(pair, other):
    train = other[0]
    names = [example.words[s.start : s.end] for example in train for s in example.spans]
    scores = score(*pair, train).to_dict()
    for subset, keep_seen in (("seen", True), ("unseen", False)):
        sentences = []
        for gold, predicted in zip(*pair, strict=True):
            kept = [s for s in gold.spans if (gold.words[s.start : s.end] in names) == keep_seen]
            removed = {i for s in gold.spans if s not in kept for i in positions(s)}
            sentences.append((kept, [s for s in predicted.spans if not positions(s) & removed]))
        expected = all_pairs_scores(sentences, RELATIONS["strict"])
        assert [scores[f"{subset}_{m}"] for m in MEASURES] == expected


@given(example_pairs)
def test_micro_f1_mixes_the_types_by_their_span_counts(pair):
    scores = score(*pair).to_dict()
    rows = [(row["gold"] + row["predicted"], row["f1"]) for row in scores["per_type"].values()]
    total = sum(size for size, _ in rows)
    assert scores["strict_f1"] == pytest.approx(sum(size / total * f1 for size, f1 in rows))


@given(example_pairs)
def test_relaxing_the_match_never_lowers_a_score(pair):
    scores = score(*pair).to_dict()
    for measure in MEASURES:
        strict, boundary, same_type, partial = (scores[f"{name}_{measure}"] for name in RELATIONS)
        assert strict <= boundary <= partial
        assert strict <= same_type <= partial


@given(example_pairs, st.data())
def test_the_order_of_sentences_and_spans_changes_nothing(pair, data):
    order = data.draw(st.permutations(range(len(pair[0]))))
    shuffled = [[Example(side[i].words, side[i].spans[::-1]) for i in order] for side in pair]
    assert score(*shuffled).to_dict() == score(*pair).to_dict()
