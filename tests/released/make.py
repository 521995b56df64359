"""Save a tiny checkpoint of each kind for a new format version: `python -m tests.released.make`.

Those of earlier versions stay as they are, for good.
"""

import json
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

import hf_crf_ner as ner
from hf_crf_ner.core.config import FORMAT_VERSION
from tests.builders import synthetic_examples
from tests.encoders import save_encoder

TEXTS = [
    "Ada Quill joined the ships in Bergen. Ask Tolvane, then go.",
    "We left Old Brindle today. Zoë Marsh joined the ships in Skarvøy.",
]


def kinds(scratch):
    """Between them they use every field and tensor of docs/checkpoints.md."""
    bert, roberta = (save_encoder(name, scratch / name) for name in ("bert", "roberta"))
    trained = {"epochs": 40, "batch_size": 8, "learning_rate": 0.01}
    small = {"width": 8, "depth": 1}
    lookup = ner.HashEncoder(min_frequency=2, vectors=bert, **small)
    return {
        "word-features": {
            "encoder": None,
            "name_dropout": ner.NameDropout(0.3, mode="substitution"),
            "threshold": 0.4,
        },
        "hash": {"encoder": ner.HashEncoder(rows=50, **small), "scheme": "biluo", **trained},
        "lookup": {"encoder": lookup, "head": "softmax", **trained},
        "frozen": {"encoder": roberta, "layers": "all", "word_features": True, "context": True},
        "fine-tuned": {"encoder": bert, "finetune": True, "scheme": "bioes", **trained},
    }


def main():
    train, dev = (
        [replace(e, doc_id=str(index // 3)) for index, e in enumerate(synthetic_examples(*draw))]
        for draw in ((80, 0), (30, 1))
    )
    root = Path(__file__).with_name(f"format-{FORMAT_VERSION}")
    root.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in kinds(Path(scratch)).items():
            tagger = ner.train(train, dev, progress=False, **options)
            tagger.save(root / name)
            for unread in [*(root / name).glob("*.py"), root / name / "README.md"]:
                unread.unlink()  # `load` runs the installed code.
            expected = {text: list(map(asdict, tagger.tag(text))) for text in TEXTS}
            (root / name / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
