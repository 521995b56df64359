"""A nested model's probabilities and decoders, against a list of every tree."""

import math
import random
from collections import Counter
from functools import cache
from itertools import combinations, pairwise, product

import pytest
import torch

import hf_crf_ner as ner
from hf_crf_ner import Example, Span
from hf_crf_ner.core.decoding.arrangement import best_nested
from hf_crf_ner.core.decoding.nested import OPENED
from hf_crf_ner.tagger import scorer_of
from tests.builders import batch_of, random_tagger
from tests.oracles import labels_of, span_sets, write_tags

TYPES = ("B", "A")  # Not in sorted order.
WORDS = ["Ada", "left", "Bergen"]


class Trees:
    """The distribution that docs/reference/model-and-crf.md describes."""

    def __init__(self, tagger, scheme, depth, opened=OPENED):
        model, self.scheme = tagger.model, scheme
        self.labels = list(model.config.id2label.values())
        attributes = batch_of(tagger, [Example(WORDS)])["word_attributes"][0]
        scores = model.word_features(attributes, torch.tensor([len(WORDS)])) + model.tag_bias
        self.outer, self.inner = (half.tolist() for half in scores.chunk(2, 1))
        self.crf = {name: weights.tolist() for name, weights in model.crf.named_parameters()}
        self.inside = cache(self._inside)
        sets = span_sets(len(WORDS), TYPES)
        self.first = normalised({spans: self._outer_score(spans) for spans in sets})
        self.trees = {(spans,): p for spans, p in self.first.items()}  # Layers of triples.
        for _ in range(depth - 1):
            self._deepen(opened)

    def _deepen(self, opened):
        at_depth, deeper = Counter(), {}
        for layers, p in self.trees.items():
            at_depth.update(dict.fromkeys(layers[-1], p))
        for layers, p in self.trees.items():
            choices = (self.inside(s).items() for s in layers[-1] if at_depth[s] >= opened)
            for drawn in product(*choices):
                layer = tuple(span for spans, _ in drawn for span in spans)
                deeper[*layers, layer] = p * math.prod(q for _, q in drawn)
        self.trees = deeper

    def _ids(self, spans):
        return [self.labels.index(tag) for tag in write_tags(spans, len(WORDS), self.scheme)]

    def _outer_score(self, spans):
        ids, crf = self._ids(spans), self.crf
        steps = sum(crf["transitions"][a][b] for a, b in pairwise(ids))
        edges = crf["start_transitions"][ids[0]] + crf["end_transitions"][ids[-1]]
        return steps + edges + sum(self.outer[word][tag] for word, tag in enumerate(ids))

    def _inside(self, parent):
        (start, end, kind), crf, scores = parent, self.crf, {}
        for spans in span_sets(end, TYPES, start):
            if any(span[:2] == (start, end) and span[2] <= kind for span in spans):
                continue
            ids = self._ids(spans)
            scores[spans] = sum(crf["inner_transitions"][a][b] for a, b in pairwise(ids[start:end]))
            for word in range(start, end):
                opens = any(a == start and word < b for a, b, _ in spans)
                place, tag = (word == start) + 2 * (word == end - 1), ids[word]
                scores[spans] += self.outer[word][tag] / 2 + self.inner[word][tag]
                scores[spans] += crf["inner_parents"][TYPES.index(kind)][tag]
                scores[spans] += crf["inner_places"][opens][place][tag]
        return normalised(scores)

    def probabilities(self, given=lambda layers: True):
        found, trees = Counter(), {t: p for t, p in self.trees.items() if given(t)}
        for layers, p in trees.items():
            spans = [span for layer in layers for span in layer]
            assert len(set(spans)) == len(spans)
            found.update(dict.fromkeys(spans, p / sum(trees.values())))
        return found


def normalised(scores):
    total = sum(map(math.exp, scores.values()))
    return {key: math.exp(score) / total for key, score in scores.items()}


def tagger_of(scheme, depth):
    labels = labels_of(scheme, TYPES)
    tagger = random_tagger(None, [*labels[1:], "O"], nesting_depth=depth)
    tagger.model.double().word_features.weight.data *= 0.15
    return tagger


def posterior_of(tagger, presets=()):
    sentences = [Example([]), Example(WORDS, presets, overlaps="keep"), Example(["Bram"])]
    found = scorer_of(tagger).posteriors(sentences).kept()
    return found.batches[0], found.order.index(1)


def table(spans):
    return {(span.start, span.end, span.label): span.score for span in spans}


@pytest.mark.parametrize(("scheme", "depth"), [("bio", 2), ("bio", 3), ("bioes", 3)])
def test_a_score_is_the_probability_of_being_an_entity_at_any_depth(scheme, depth):
    tagger = tagger_of(scheme, depth)
    expected = Trees(tagger, scheme, depth).probabilities()
    assert expected != pytest.approx(Trees(tagger, scheme, depth, 0).probabilities(), abs=1e-6)
    posterior, row = posterior_of(tagger)
    for least in 1e-9, 0.02, 0.3:
        likely = {span: p for span, p in expected.items() if p >= least}
        assert table(posterior.above(least)[row]) == pytest.approx(likely)
    asked = [[Span(*span) for span in expected] * (index == row) for index in range(3)]
    assert table(posterior.scored(asked)[row]) == pytest.approx(expected)
    total = sum(span.score for spans in posterior.above(0) for span in spans)
    assert posterior.expected_count() == pytest.approx(total)


def test_viterbi_takes_the_best_path_at_each_depth():
    tagger = tagger_of("bio", 3)
    tagger.model.tag_bias.data[[4, 9]] -= 3  # Fewer words are outside.
    trees = Trees(tagger, "bio", 3)
    layers = [max(trees.first, key=trees.first.get)]
    for _ in range(2):
        inside = map(trees.inside, layers[-1])
        layers.append([span for each in inside for span in max(each, key=each.get)])
    assert layers[1]
    (predicted,) = tagger.predict([Example(WORDS)])
    expected = {span: trees.probabilities()[span] for layer in layers for span in layer}
    assert table(predicted.spans) == pytest.approx(expected)


def test_the_loss_is_the_log_probability_of_the_tree():
    tagger = tagger_of("bio", 3)
    trees = Trees(tagger, "bio", 3, opened=0).trees
    for layers in random.Random(0).sample(sorted(trees), 20):
        example = Example(WORDS, [Span(*s) for layer in layers for s in layer], overlaps="keep")
        loss = tagger.model(**batch_of(tagger, [example])).loss.item() * len(WORDS)
        assert loss == pytest.approx(-math.log(trees[layers]))
    tail = Example(WORDS, [Span(0, 2, "B"), Span(1, 2, "A")], unknown=[2], overlaps="keep")
    fits = (
        p
        for (a, b, c), p in trees.items()
        if a[:1] == ((0, 2, "B"),) and [s for s in b + c if s[0] < 2] == [(1, 2, "A")]
    )
    # A word of unknown tag may also go on with the entity before it, whose inside is as given.
    first = Trees(tagger, "bio", 1).first
    longer = first[((0, 3, "B"),)] / sum(p for s, p in first.items() if s[:1] == ((0, 2, "B"),))
    loss = tagger.model(**batch_of(tagger, [tail])).loss.item() * 2
    assert loss == pytest.approx(-math.log(sum(fits) * (1 + longer)))


def test_a_preset_conditions_what_is_inside_it_and_rules_out_what_crosses_it():
    tagger, preset = tagger_of("bio", 2), (0, 2, "A")
    free = Trees(tagger, "bio", 2).probabilities()
    given = Trees(tagger, "bio", 2, opened=0).probabilities(lambda layers: preset in layers[0])
    expected = {span: p for span, p in given.items() if span[1] <= 2 and span != (0, 2, "B")}
    expected |= {span: p for span, p in free.items() if span[:2] in [(0, 3), (2, 3)]}
    posterior, row = posterior_of(tagger, [Span(*preset)])
    assert table(posterior.above(1e-12)[row]) == pytest.approx(expected)


def crosses(a, b):
    return a.start < b.start < a.end < b.end or b.start < a.start < b.end < a.end


@pytest.mark.parametrize("seed", range(30))
def test_a_threshold_gives_the_best_set_that_does_not_cross(seed):
    coin = random.Random(seed)
    places = coin.sample(list(product(combinations(range(6), 2), TYPES)), 9)
    spans = [Span(*words, label, coin.random()) for words, label in places]

    def are_rivals(a, b):
        differences = (a.start != b.start) + (a.end != b.end) + (a.label != b.label)
        return differences == 1 and a.score + b.score <= 1

    left = []
    for span in sorted(spans, key=lambda span: -span.score):
        left += [span] * (not any(are_rivals(span, other) for other in left))
    sets = (some for size in range(10) for some in combinations(left, size))
    valid = (some for some in sets if not any(crosses(*pair) for pair in combinations(some, 2)))
    best = max(valid, key=lambda some: sum(span.score - 0.2 for span in some))
    assert best_nested(spans, 0.2) == sorted(best, key=lambda s: (s.start, -s.end, s.label))


def test_two_readings_of_one_name_are_not_given_as_nested():
    longer, shorter = Span(0, 2, "A", 0.35), Span(1, 2, "A", 0.3)
    assert best_nested([longer, shorter], 0.15) == [longer]
    sure = [Span(0, 2, "A", 0.7), Span(1, 2, "A", 0.6)]
    assert best_nested(sure, 0.15) == sure


@pytest.mark.parametrize("options", [{}, {"threshold": 0.02}, {"decoder": "f1"}], ids=str)
def test_every_decoder_keeps_presets_and_gives_proper_nesting(options):
    tagger, words = tagger_of("bio", 4), WORDS * 3
    presets = [Span(1, 6, "A"), Span(2, 4, "B"), Span(2, 4, "A"), Span(7, 8, "B")]
    for preset in [], presets:
        (found,) = tagger.predict([Example(words)], preset=[preset], **options)
        assert not any(
            crosses(*pair) or pair[0] == pair[1] for pair in combinations(found.spans, 2)
        )
        assert [span.score for span in found.spans if span in preset] == [1.0] * len(preset)
    with pytest.raises(ner.NerError, match="without lying inside"):
        tagger.tag("Ada left Bergen", preset=[(0, 8, "A"), (4, 15, "A")])
