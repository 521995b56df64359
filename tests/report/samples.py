"""A small corpus with every kind of error, shared by the tests of the report."""

from hf_crf_ner import Example, Span
from hf_crf_ner.report.page import Probabilities

# Text, gold spans with their probabilities, predicted spans with theirs.
_ROWS = [
    ("Ada sang", [(0, 1, "PER", 0.95)], [(0, 1, "PER", 0.95)]),
    ("Quill left Oslo", [(0, 1, "PER", 0.3), (2, 3, "LOC", 0.95)], [(2, 3, "LOC", 0.95)]),
    ("Monday came", [], [(0, 1, "ORG", 0.85)]),
    ("Oslo won", [(0, 1, "ORG", 0.01)], [(0, 1, "LOC", 0.55)]),
    ("Fjord Line sails", [(0, 2, "ORG", 0.02)], [(0, 1, "ORG", 0.65), (1, 2, "PER", 0.62)]),
    ("Ada slept", [(0, 1, "PER", 0.001)], []),
    ("Nothing here", [], []),
]
GOLD = [Example(text.split(), [Span(*span) for span in spans]) for text, spans, _ in _ROWS]
PREDICTED = [Example(text.split(), [Span(*span) for span in spans]) for text, _, spans in _ROWS]
TRAIN = [Example(["Ada", "likes", "Oslo"], [Span(0, 1, "PER"), Span(2, 3, "LOC")])]
PROBABILITIES = Probabilities(
    threshold_curve=[(0.9, 1.0, 0.333, 0.5), (0.5, 0.333, 0.333, 0.333)],
    threshold=0.5,
    decoder="threshold",
    forecast_f1=0.75,
    gold_scores=[[span.score for span in example.spans] for example in GOLD],
)
