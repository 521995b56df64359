"""Brute-force answers that share no code with the library."""

import math
from collections import defaultdict
from itertools import product

import torch

PREFIXES = {"bio": "BI", "bioes": "BIES", "biluo": "BILU"}


def labels_of(scheme, types=("X",)):
    return ["O", *(f"{prefix}-{kind}" for kind in types for prefix in PREFIXES[scheme])]


def span_sets(length, types, start=0):
    """Every set of disjoint (start, end, type) triples over `length` words."""
    if start == length:
        yield ()
        return
    yield from span_sets(length, types, start + 1)
    for end, kind in product(range(start + 1, length + 1), types):
        for rest in span_sets(length, types, end):
            yield ((start, end, kind), *rest)


def write_tags(triples, length, scheme):
    last, single = {"bio": "IB", "bioes": "ES", "biluo": "LU"}[scheme]
    tags = ["O"] * length
    for start, end, kind in triples:
        tags[start:end] = [f"I-{kind}"] * (end - start)
        tags[end - 1] = f"{last}-{kind}"
        tags[start] = f"{single if end - start == 1 else 'B'}-{kind}"
    return tags


def read_tags(tags):
    """seqeval's reading of any tags."""
    from seqeval.metrics.sequence_labeling import get_entities

    as_bioes = [{"L": "E", "U": "S"}.get(tag[0], tag[0]) + tag[1:] for tag in tags]
    return tuple((start, last + 1, kind) for kind, start, last in get_entities(as_bioes))


class Enumeration:
    """One row's distribution, as a table over every path."""

    def __init__(self, crf, labels, emissions, scheme, constrained=True, allowed=None):
        self.labels, self.length = labels, len(emissions)
        if constrained:
            types = sorted({label[2:] for label in labels if label != "O"})
            written = (write_tags(s, self.length, scheme) for s in span_sets(self.length, types))
            paths = [tuple(map(labels.index, tags)) for tags in written]
        else:
            paths = list(product(range(len(labels)), repeat=self.length))
        if allowed is not None:
            paths = [path for path in paths if all(allowed[t][k] for t, k in enumerate(path))]
        tensors = (emissions, crf.start_transitions, crf.transitions, crf.end_transitions)
        tables = [tensor.double().tolist() for tensor in tensors]
        self.scores = {path: self._score(path, *tables) for path in paths}
        peak = max(self.scores.values())
        self.log_partition = peak + math.log(sum(math.exp(s - peak) for s in self.scores.values()))
        self.probabilities = {p: math.exp(s - self.log_partition) for p, s in self.scores.items()}

    @staticmethod
    def _score(path, unary, start, steps, end):
        if not path:
            return 0.0
        inner = sum(steps[path[t - 1]][path[t]] for t in range(1, len(path)))
        return start[path[0]] + sum(unary[t][k] for t, k in enumerate(path)) + inner + end[path[-1]]

    def marginals(self):
        table = [[0.0] * len(self.labels) for _ in range(self.length)]
        for path, probability in self.probabilities.items():
            for position, tag in enumerate(path):
                table[position][tag] += probability
        return torch.tensor(table, dtype=torch.float64).reshape(self.length, len(self.labels))

    def span_marginals(self):
        totals = defaultdict(float)
        for path, probability in self.probabilities.items():
            for triple in read_tags([self.labels[tag] for tag in path]):
                totals[triple] += probability
        return dict(totals)
