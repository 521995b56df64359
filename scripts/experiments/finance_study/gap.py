"""Why the headline tagger is behind the chapter's: its errors, and one change at a time."""

import json
import random
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import hf_crf_ner as ner

from . import chapter
from .pretraining import SPECIAL_TOKENS, pretrain
from .recipes import HEADLINE
from .study import Result, Study

SPLIT = "test_unseen"
_SEEDS = range(3)
_TUTORED_DOCUMENTS = 400
_TUTORED_FEATURES = ["word", *(f"word{offset:+}" for offset in range(-4, 5) if offset)]


def measure_gap(study: Study) -> Result:
    study.kept("pretraining", Study.pretrain)
    study.kept("gap-pretraining", _pretrain_with_unknown_names)
    counts, names = _word_counts(study), study.new_name_words(SPLIT)
    # For each: the words that the encoder may read, and other changes to the headline tagger.
    # With None, `unseen_as_unknown` hides new words, from the word features too.
    changes: dict[str, tuple[Callable[[str], bool] | None, dict[str, Any]]] = {
        "headline": (None, {}),
        "affixes": (counts.__contains__, {}),
        "unconstrained": (counts.__contains__, {"constrained": False}),
        "tight": (counts.__contains__, {"l2": 1.0}),
        "unknown_names": (counts.__contains__, {"folder": "gap-encoder"}),
        "singletons": (lambda word: counts[word] > 1, {}),
        "only_names": (lambda word: word not in names, {}),
    }
    return {
        "errors": study.kept("gap-errors", _errors),
        "changes": {name: study.kept(f"gap-{name}", _changed, *c) for name, c in changes.items()},
        "tutored": study.kept("gap-tutored", _tutored),
    }


def _word_counts(study: Study) -> Counter[str]:
    return Counter(word for example in study.examples["train"] for word in example.words)


def _pretrain_with_unknown_names(study: Study) -> Result:
    """As large a share of the held-out name words as in the chapter is too rare for a token."""
    names = sorted(study.new_name_words(SPLIT))
    rare = set(random.Random(0).sample(names, round(len(names) * chapter.NAME_WORDS_UNKNOWN)))
    sentences = [
        [f"{word}{index}" if word in rare else word for word in row["tokens"]]
        for index, row in enumerate(study.corpus["unlabeled"])
    ]
    return pretrain(sentences, study.folder / "gap-encoder", study.scale.pretraining_epochs)


def _restricted(encoder: Path, reads: Callable[[str], bool]) -> Path:
    """A copy of the encoder that reads all other words as [UNK]. Word features still see them."""
    copy = shutil.copytree(encoder, encoder.with_name("gap-restricted"), dirs_exist_ok=True)
    tokenizer = json.loads((copy / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"] = {
        # No word begins with a space, and the token keeps its number.
        word if reads(word) or word in SPECIAL_TOKENS.values() else f" {word}": number
        for word, number in tokenizer["model"]["vocab"].items()
    }
    (copy / "tokenizer.json").write_text(json.dumps(tokenizer))
    return copy


def _changed(study: Study, reads: Callable[[str], bool] | None, change: Result) -> Result:
    """The figures of each draw of name dropout."""
    options = dict(change)
    encoder = study.folder / options.pop("folder", "encoder")
    encoder = _restricted(encoder, reads) if reads else encoder
    recipes = (replace(HEADLINE, unseen_as_unknown=not reads, seed=s, **options) for s in _SEEDS)
    return {"draws": [study.evaluate(study.fit(r, encoder), [SPLIT])[SPLIT] for r in recipes]}


def _errors(study: Study) -> Result:
    gold, counts = study.examples[SPLIT], _word_counts(study)
    predicted = study.fit(HEADLINE).predict(gold)
    places = {_neighbors(example, span) for example in gold for span in example.spans}
    tally: Counter[str] = Counter()
    groups: dict[str, list[int]] = {"with": [], "without": []}
    for index, (example, found) in enumerate(zip(gold, predicted, strict=True)):
        inside = {position for span in example.spans for position in range(span.start, span.end)}
        new = {i for i, word in enumerate(example.words) if word not in counts} - inside
        groups["with" if new else "without"].append(index)
        for span in set(found.spans) - set(example.spans):
            words = range(span.start, span.end)
            tally["wrong"] += 1
            tally["on_new_word"] += not new.isdisjoint(words)
            if inside.isdisjoint(words):
                tally["spurious"] += 1
                tally["in_a_names_place"] += _neighbors(example, span) in places
    figures: Result = dict(tally)
    for name, rows in groups.items():
        scores = ner.score([gold[i] for i in rows], [predicted[i] for i in rows]).to_dict()
        figures |= {f"sentences_{name}": len(rows), f"f1_{name}": round(scores["strict_f1"], 4)}
    return figures


def _neighbors(example: ner.Example, span: ner.Span) -> tuple[str, str]:
    padded = ["", *example.words, ""]
    return padded[span.start], padded[span.end + 1]


def _tutored(study: Study) -> Result:
    """A word CRF taught on other text about the held-out companies, with new words hidden."""
    counts = _word_counts(study)

    def as_read(examples: Sequence[ner.Example]) -> list[ner.Example]:
        return [ner.Example([w if counts[w] else "?" for w in e.words], e.spans) for e in examples]

    sizes = dict.fromkeys(study.corpus, 0) | {SPLIT: _TUTORED_DOCUMENTS}
    other = ner.load_corpus("finance", config=study.config, sizes=sizes, seed=1)[SPLIT]
    train = as_read(ner.from_dataset(other))
    tagger = ner.train(
        train, encoder=None, word_features=_TUTORED_FEATURES, l2=0.3, plain_fit=True, progress=False
    )
    gold = as_read(study.examples[SPLIT])
    f1 = ner.score(gold, tagger.predict(gold)).to_dict()["strict_f1"]
    return {"documents": _TUTORED_DOCUMENTS, "f1": round(f1, 4)}
