"""Time the CUDA path beside pytorch-crf and softmax, after checking that its results agree.

    pip install -e ".[benchmark]"
    python -m scripts.benchmarks.gpu_timing

It needs no download: the encoder has the shape of distilroberta-base and random weights, and the
text is the synthetic finance corpus.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from statistics import median

import torch
import transformers as hf

import hf_crf_ner as ner
from scripts.benchmarks.speed.layer import SHAPES, name_of, rivals

SIZES = {"train": 60, "validation": 0, "test_seen": 0, "test_unseen": 0, "unlabeled": 0}


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median, after a run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def time_chain(batch: int, words: int, tags: int) -> dict[str, float]:
    works = rivals(batch, words, tags, "cuda")
    return {f"{name}_ms": round(1000 * seconds(work, 20), 2) for name, work in works.items()}


def save_random_encoder(folder: str, examples: list[ner.Example]) -> None:
    texts = [" ".join(example.words) for example in examples]
    tokenizer = hf.RobertaTokenizer().train_new_from_iterator(texts, 8000, show_progress=False)
    tokenizer.save_pretrained(folder)
    config = hf.RobertaConfig(num_hidden_layers=6, max_position_embeddings=514)
    config.pad_token_id = tokenizer.pad_token_id
    hf.RobertaModel(config).save_pretrained(folder)


def time_taggers(examples: list[ner.Example]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as encoder:
        save_random_encoder(encoder, examples)

        def train(**options: object) -> ner.Tagger:
            return ner.train(examples, encoder=encoder, progress=False, **options)

        tagger = train()
        works = {
            "frozen_fit_s": train,
            "crf_epoch_s": lambda: train(finetune=True, epochs=1),
            "softmax_epoch_s": lambda: train(finetune=True, epochs=1, head="softmax"),
            "hash_epoch_s": lambda: ner.train(examples, encoder="hash", epochs=1, progress=False),
            "predict_s": lambda: tagger.predict(examples),
        }
        times = {name: round(seconds(work, 1), 2) for name, work in works.items()}
    on_gpu = tagger.predict(examples[:200])
    tagger.model.cpu()
    assert tagger.predict(examples[:200]) == on_gpu
    return times | {"sentences": len(examples), "words": sum(len(e.words) for e in examples)}


def main() -> None:
    argparse.ArgumentParser(description=__doc__.splitlines()[0]).parse_args()
    torch.manual_seed(0)
    examples = ner.from_dataset(ner.load_corpus("finance", sizes=SIZES)["train"])
    versions = {"torch": torch.__version__, "transformers": hf.__version__}
    chains = {name_of(shape): time_chain(*shape) for shape in SHAPES}
    results = {"gpu": torch.cuda.get_device_name(), **versions, **chains, **time_taggers(examples)}
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
