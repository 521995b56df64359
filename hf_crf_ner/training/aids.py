"""Whether fine-tuning keeps the *aids* of the frozen fit: its head, layers, margins and features.

docs/evidence/fine-tuning.md has the trials behind the rule.
"""

from collections import Counter
from collections.abc import Sequence

from hf_crf_ner.core.encoders.interface import Schedule
from hf_crf_ner.core.text.example import Example, name_words
from hf_crf_ner.training.options import Options
from hf_crf_ner.tuning.segmented import SegmentedData

_FEWEST_REPEATED = 1 / 3


def keeps_aids(options: Options, usual: Schedule | None, data: SegmentedData) -> bool:
    """It does without them only if all layers learn on much data, whose names are mostly new.

    This reads the data as it was given, so weighing labels or taking a fold cannot change it.
    """
    return (
        options.finetune_layers is not None
        or bool(usual and usual.is_little(data.sentences))
        or _repeated_share(data.examples) >= _FEWEST_REPEATED
    )


def _repeated_share(examples: Sequence[Example]) -> float:
    """The share of the entities whose words are those of another entity too."""
    counts = Counter(tuple(name_words(e, span)) for e in examples for span in e.spans)
    return sum(count for count in counts.values() if count > 1) / max(counts.total(), 1)
