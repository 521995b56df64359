"""Try layers over frozen states, and dropout of the context, for docs/evidence/unseen-names.md.

    python -m scripts.experiments.state_layers DATA_FOLDER [--corpora NAME ...] [--seeds N ...]

The library has neither, so these taggers are built here, from `CRF`. Only dev data is scored.
States are kept in build/states and finished runs in docs/evidence/results, so the script resumes.
"""

import argparse
import json
import random
import warnings
from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel, AutoTokenizer

import hf_crf_ner as ner
from scripts.experiments import unseen_names
from scripts.experiments.doc_tables import CHECKOUT, filled
from scripts.experiments.unseen_names import ENGLISH, LAYERED, Examples

STATES = CHECKOUT / "build" / "states"
CORPORA = ("sec-filings", "wnut17", "anem")
LAYERS, PIECES, WIDTH, HIDDEN = slice(3, None), 510, 768, 192
EPOCHS, BATCH_WORDS, LEARNING_RATE, DROPOUT, CONTEXT_DROPOUT = 8, 512, 3e-3, 0.3, 0.2
THRESHOLDS = [step / 20 for step in range(1, 13)]


@cache
def _encoder() -> tuple[Any, Any]:
    tokenizer = AutoTokenizer.from_pretrained(ENGLISH, add_prefix_space=True)
    return tokenizer, AutoModel.from_pretrained(ENGLISH, add_pooling_layer=False).eval()


@torch.no_grad()
def encoded(examples: Examples) -> list[Tensor]:
    """For each example (words, width): the mean of the upper layers, over each word's pieces."""
    tokenizer, encoder = _encoder()
    words = [list(example.words) for example in examples]
    found = tokenizer(words, is_split_into_words=True, add_special_tokens=False)
    first, last = tokenizer.cls_token_id, tokenizer.sep_token_id
    windows = [
        (row, torch.tensor([first, *ids[start : start + PIECES], last]))
        for row, ids in enumerate(found.input_ids)
        for start in range(0, len(ids), PIECES)
    ]
    read = {}
    for batch in batches([len(ids) for _, ids in windows]):
        ids = pad_sequence([windows[at][1] for at in batch], True, tokenizer.pad_token_id)
        mask = ids != tokenizer.pad_token_id
        layers = encoder(ids, mask.long(), output_hidden_states=True).hidden_states[LAYERS]
        mixed = nn.functional.layer_norm(torch.stack(layers), (WIDTH,)).mean(0)
        read |= {at: mixed[row, mask[row]][1:-1] for row, at in enumerate(batch)}
    pieces = [[] for _ in examples]
    for at, (row, _) in enumerate(windows):
        pieces[row].append(read[at])
    sizes = (torch.tensor(found.word_ids(row)).bincount() for row in range(len(examples)))
    return [
        torch.segment_reduce(torch.cat(states), "mean", lengths=lengths).half()
        for states, lengths in zip(pieces, sizes, strict=True)
    ]


def kept_states(name: str, examples: Examples) -> list[Tensor]:
    path = STATES / f"{name}.pt"
    if not path.exists():
        STATES.mkdir(parents=True, exist_ok=True)
        torch.save(encoded(examples), path)
    return torch.load(path)


def batches(lengths: Sequence[int]) -> list[list[int]]:
    """Indices of rows of similar length."""
    groups = [[]]
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if groups[-1] and lengths[index] * (len(groups[-1]) + 1) > BATCH_WORDS:
            groups.append([])
        groups[-1].append(index)
    return groups


def with_context_hidden(train: Examples, mask: str, coin: random.Random) -> Examples:
    """A copy of each sentence that has entities, with some of its other words masked."""
    copies = []
    for example in filter(lambda example: example.spans, train):
        named = {place for span in example.spans for place in range(span.start, span.end)}
        words = [
            mask if place not in named and coin.random() < CONTEXT_DROPOUT else word
            for place, word in enumerate(example.words)
        ]
        copies.append(ner.Example(words, example.spans))
    return copies


class LayeredTagger(nn.Module):
    """A CRF over a linear map of the states, plus what the layer of `method`, if any, adds."""

    def __init__(self, method: str, labels: Sequence[str], states: Tensor) -> None:
        super().__init__()
        self.mean, self.spread = states.mean(0), states.std(0)
        self.crf, self.dropout = ner.CRF(labels), nn.Dropout(DROPOUT)
        self.linear, self.narrow = nn.Linear(WIDTH, len(labels)), nn.Linear(WIDTH, HIDDEN)
        self.out, self.layer = nn.Linear(HIDDEN, len(labels)), None
        if method == "BiLSTM":
            self.layer = nn.LSTM(HIDDEN, HIDDEN // 2, batch_first=True, bidirectional=True)
        elif method == "convolution":
            self.layer = nn.Conv1d(HIDDEN, HIDDEN, 3, padding=1)
        with torch.no_grad():
            self.linear.bias[labels.index("O")] = 5.0  # Most words are outside, from the start.

    def forward(self, rows: Sequence[Tensor]) -> Any:
        mask = pad_sequence([torch.ones(len(row), dtype=torch.bool) for row in rows], True)
        states = (pad_sequence(list(rows), True).float() - self.mean) / self.spread
        states = self.dropout(0.3 * states * mask[..., None])
        emissions = self.linear(states)
        if isinstance(self.layer, nn.LSTM):
            emissions = emissions + self.out(self.dropout(self.layer(self.narrow(states))[0]))
        elif self.layer is not None:
            mixed = self.layer(self.narrow(states).mT).mT.relu()
            emissions = emissions + self.out(self.dropout(mixed))
        return self.crf(emissions, mask)


def tag_ids(example: ner.Example, labels: Sequence[str]) -> Tensor:
    ids = torch.full((len(example.words),), labels.index("O"))
    for span in example.spans:
        ids[span.start : span.end] = labels.index(f"I-{span.label}")
        ids[span.start] = labels.index(f"B-{span.label}")
    return ids


def trained(method: str, train: Examples, states: Sequence[Tensor], seed: int) -> LayeredTagger:
    torch.manual_seed(seed)
    types = sorted({span.label for example in train for span in example.spans})
    labels = ["O", *(f"{prefix}-{label}" for label in types for prefix in "BI")]
    tagger = LayeredTagger(method, labels, torch.cat(list(states)).float())
    tags, groups = [tag_ids(e, labels) for e in train], batches(list(map(len, states)))
    optimizer = torch.optim.AdamW(tagger.parameters(), LEARNING_RATE, weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, EPOCHS * len(groups))
    for _ in range(EPOCHS):
        for index in torch.randperm(len(groups)):
            chain = tagger([states[row] for row in groups[index]])
            gold = pad_sequence([tags[row] for row in groups[index]], True)
            optimizer.zero_grad()
            (-chain.log_prob(gold).sum() / BATCH_WORDS).backward()
            optimizer.step()
            schedule.step()
    return tagger.eval()


def likeliest_disjoint(candidates: Sequence[ner.Span], threshold: float) -> list[ner.Span]:
    kept = []
    for span in sorted(candidates, key=lambda span: -span.score):
        if span.score >= threshold and all(
            span.end <= s.start or s.end <= span.start for s in kept
        ):
            kept.append(span)
    return kept


@torch.no_grad()
def judged(
    tagger: LayeredTagger, dev: Examples, states: Sequence[Tensor], train: Examples
) -> dict[str, float]:
    """At the threshold that is best on all of dev's entities, as the library chooses it."""
    candidates = {}
    for rows in batches(list(map(len, states))):
        chain = tagger([states[row] for row in rows])
        candidates |= zip(rows, chain.span_marginals(min_score=THRESHOLDS[0]), strict=True)
    predictions = (
        [ner.Example(e.words, likeliest_disjoint(candidates[i], least)) for i, e in enumerate(dev)]
        for least in THRESHOLDS
    )
    best = max(predictions, key=lambda found: ner.score(dev, found).to_dict()["strict_f1"])
    scores = ner.score(dev, best, train).to_dict()
    return {"all": round(scores["strict_f1"], 4), "unseen": round(scores["unseen_f1"], 4)}


def study(corpus: str, data: Path, seeds: Sequence[int]) -> None:
    path = unseen_names.RESULTS / f"{corpus}-Adam.json"
    results = json.loads(path.read_text()) if path.exists() else {}
    train, dev = unseen_names.read_corpus(corpus, data)
    plain, held_out = kept_states(f"{corpus}-train", train), kept_states(f"{corpus}-dev", dev)
    for seed, method in product(seeds, ("none", *LAYERED)):
        if str(seed) in results.setdefault(method, {}):
            continue
        shown, states = train, plain
        if method == "context dropout":
            copies = with_context_hidden(train, _encoder()[0].mask_token, random.Random(seed))
            shown, states = [*train, *copies], plain + kept_states(f"{corpus}-{seed}", copies)
        tagger = trained(method, shown, states, seed)
        results[method][str(seed)] = scores = judged(tagger, dev, held_out, train)
        print(corpus, method, seed, scores, flush=True)
        path.write_text(json.dumps(results) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--corpora", nargs="*", choices=CORPORA, default=CORPORA)
    parser.add_argument("--seeds", nargs="*", type=int, default=[1])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ner.DataWarning)
    for corpus in arguments.corpora:
        study(corpus, arguments.data, arguments.seeds)
    unseen_names.PAGE.write_text(filled(unseen_names.PAGE, unseen_names.tables()))


if __name__ == "__main__":
    main()
