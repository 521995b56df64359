"""spaCy's span categorizer on raw text, trained for a bounded time on the CPU."""

import random
import re
import time
from collections.abc import Iterator, Sequence

import spacy
from spacy.cli.init_config import init_config
from spacy.training import Example

import hf_crf_ner as ner

LONGEST = 8  # Words of a candidate. spaCy's default of 3 would leave many entities out of reach.
_KEY = "sc"
_THRESHOLDS = [step / 20 for step in range(2, 19)]
_BATCH_LINES = 16


class SpanCategorizer:
    """The "efficiency" pipeline, on each line. The epoch and the threshold are chosen on dev."""

    def __init__(
        self, train: Sequence[ner.Example], dev: Sequence[ner.Example], cpu_seconds: float
    ) -> None:
        spacy.util.fix_random_seed(0)
        config = init_config(lang="en", pipeline=["spancat"], optimize="efficiency")
        config["components"]["spancat"]["suggester"]["sizes"] = list(range(1, LONGEST + 1))
        config["components"]["spancat"]["threshold"] = _THRESHOLDS[0]
        self._nlp = spacy.util.load_model_from_config(config, auto_fill=True)
        lines = [line for example in train for line in self._gold_lines(example)]
        optimizer = self._nlp.initialize(lambda: lines)
        deadline, trials = time.process_time() + cpu_seconds, []
        self.dev_curve: list[float] = []
        while time.process_time() < deadline:
            random.shuffle(lines)
            for batch in spacy.util.minibatch(lines, _BATCH_LINES):
                if time.process_time() < deadline:
                    self._nlp.update(batch, sgd=optimizer, drop=0.1)
            f1, threshold = self._best_threshold(dev)
            trials.append((f1, threshold, self._nlp.to_bytes()))
            self.dev_curve.append(f1)
        _, self.threshold, weights = max(trials)
        self._nlp.from_bytes(weights)

    def predict(self, examples: Sequence[ner.Example]) -> list[ner.Example]:
        return [_above(self._candidates(example), self.threshold) for example in examples]

    def _best_threshold(self, dev: Sequence[ner.Example]) -> tuple[float, float]:
        found = list(map(self._candidates, dev))
        return max(
            (ner.score(dev, [_above(e, least) for e in found]).to_dict()["strict_f1"], least)
            for least in _THRESHOLDS
        )

    def _candidates(self, example: ner.Example) -> ner.Example:
        lines, spans, offsets = _lines(example), [], list[tuple[int, int]]()
        for line, doc in zip(lines, self._nlp.pipe(m[0] for m in lines), strict=True):
            group, first = doc.spans[_KEY], len(offsets)
            pairs = zip(group, group.attrs["scores"].tolist(), strict=True)
            spans += [ner.Span(first + s.start, first + s.end, s.label_, p) for s, p in pairs]
            offsets += [(line.start() + t.idx, line.start() + t.idx + len(t)) for t in doc]
        return _raw(example.text or "", offsets, spans)

    def _gold_lines(self, example: ner.Example) -> Iterator[Example]:
        offsets = example.offsets or ()
        gold = [(offsets[s.start][0], offsets[s.end - 1][1], s.label) for s in example.spans]
        for line in _lines(example):
            doc, first = self._nlp.make_doc(line[0]), line.start()
            doc.spans[_KEY] = [
                doc.char_span(start - first, end - first, label, alignment_mode="expand")
                for start, end, label in gold
                if first <= start and end <= line.end()
            ]
            yield Example(self._nlp.make_doc(line[0]), doc)


def _lines(example: ner.Example) -> list[re.Match[str]]:
    return list(re.finditer(r"\S(?:.*\S)?", example.text or ""))


def _raw(text: str, offsets: Sequence[tuple[int, int]], spans: Sequence[ner.Span]) -> ner.Example:
    words = [text[start:end] for start, end in offsets]
    return ner.Example(words, spans, text=text, offsets=offsets, overlaps="keep")


def _above(example: ner.Example, threshold: float) -> ner.Example:
    spans = [span for span in example.spans if (span.score or 0) >= threshold]
    return _raw(example.text or "", example.offsets or (), spans)
