"""Which entities training has shown, and the subsets of a sentence that follow from it."""

from collections.abc import Sequence
from unicodedata import normalize

from hf_crf_ner.core.text.example import Example, name_words
from hf_crf_ner.core.text.spans import Span
from hf_crf_ner.scoring.matching import Pair, paired

SUBSETS = ("seen", "unseen", "new_word")


class TrainingMemory:
    """The names and the words of a training set, case-sensitive."""

    def __init__(self, train: Sequence[Example]) -> None:
        self._names = {_name(example, span) for example in train for span in example.spans}
        self._words = {normalize("NFC", word) for word in {w for e in train for w in e.words}}

    def has_seen(self, example: Example, span: Span) -> bool:
        """Whether the span's exact text is an entity in training, whatever its label."""
        return _name(example, span) in self._names

    def subsets(
        self, gold: Example, predicted: Sequence[Span]
    ) -> dict[str, tuple[list[Span], list[Span]]]:
        """The gold spans and the ordered predictions that count in each of `SUBSETS`."""
        seen = [span for span in gold.spans if self.has_seen(gold, span)]
        unseen = [span for span in gold.spans if not self.has_seen(gold, span)]
        pairs = paired(gold.spans, predicted)
        return {
            "seen": (seen, _clear_of(set(unseen), predicted, pairs)),
            "unseen": (unseen, _clear_of(set(seen), predicted, pairs)),
            "new_word": (
                self._with_new_word(gold, gold.spans),
                self._with_new_word(gold, predicted),
            ),
        }

    def _with_new_word(self, example: Example, spans: Sequence[Span]) -> list[Span]:
        return [s for s in spans if not self._words.issuperset(name_words(example, s))]


def _name(example: Example, span: Span) -> str:
    return " ".join(name_words(example, span))


def _clear_of(removed: set[Span], predicted: Sequence[Span], pairs: Sequence[Pair]) -> list[Span]:
    touching = {span for gold, span in pairs if gold in removed}
    return [span for span in predicted if span not in touching]
