"""The model card, written from the config and from what training measured."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import ModelCard, ModelCardData

from hf_crf_ner.core.config import CrfNerConfig, segmentation_of, tagset_of
from hf_crf_ner.core.encoders.kinds import attributes_of, main_encoder, stores_training_words
from hf_crf_ner.core.text.errors import printable

CARD = "README.md"

# Only the text between these marks, and the metadata keys below, are ever rewritten.
_OPENING = "<!-- hf_crf_ner rewrites this section at each save. Write above or below it. -->"
_CLOSING = "<!-- End of the hf_crf_ner section. -->"
_OUR_KEYS = ("library_name", "pipeline_tag", "base_model", "model-index")
_TAGS = ("ner", "crf", "hf-crf-ner")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\r?\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_MARKUP = re.compile(r"[^\w ,%/-]|_")

_SUBSETS = {
    "strict": "all",
    "seen": "seen in training",
    "unseen": "unseen in training",
    "outer": "outer",
    "inner": "inside another",
}
_MEASURES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}

_TEMPLATE = """---
{{ card_data }}
---
{% macro table(header, rows) %}
| {{ header | join(" | ") }} |
|{{ " --- |" * header | length }}
{% for row in rows %}| {{ row | join(" | ") }} |
{% endfor %}{% endmacro %}
{% if before %}{{ before }}

{% endif %}{{ opening }}

# {{ title }}

Finds entities of these types: {{ types | join(", ") }}.

## Use

{% if repo_id %}With `hf_crf_ner`:{% else %}Run this in the model's folder, or put its path or \
Hub id in place of the dot.{% endif %}

```python
import hf_crf_ner as ner

tagger = ner.load("{{ repo_id or '.' }}")
for entity in tagger.tag("Ada Quill joined Fjordline Shipping in Bergen."):
    print(entity.text, entity.label, entity.start, entity.end, entity.score)
```

With only torch and transformers installed, this runs the code that is saved beside the weights:

```python
from transformers import pipeline

tag = pipeline(
    "token-classification", model="{{ repo_id or '.' }}", trust_remote_code=True, \
aggregation_strategy="simple"
)
print(tag("Ada Quill joined Fjordline Shipping in Bergen."))
```

## Scores

{% if scores %}In points. An entity counts if its boundaries and type are exact. It is seen if its \
text is an entity in the training data; the unseen score predicts use on new text best.\
{% if has_dev %} Settings were chosen on dev, which flatters its scores.{% endif %}\
{% if has_agreement %} Where a machine labelled the data, the figures show only agreement with \
that machine, which may be wrong.{% endif %}
{{ table(["Data", "Entities", "Precision", "Recall", "F1"], scores) }}\
{% if per_type %}{{ table(["Data", "Type", "Entities", "Precision", "Recall", "F1"], per_type) }}\
{% endif %}{% else %}None were recorded. `hf-crf-ner evaluate` measures them on annotated data.
{% endif %}
## Recipe
{{ table(["Setting", "Value"], recipe) }}
## Limits

{% for limit in limits %}- {{ limit }}
{% endfor %}
{{ closing }}
{% if after %}
{{ after }}
{% endif %}"""


class _Metadata(ModelCardData):
    """Written as it is given. The client's own class would reorder or refuse a person's keys."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = dict(fields)

    def to_dict(self) -> dict[str, Any]:
        return self._fields


def read_card(folder: Path) -> str:
    path = folder / CARD
    return path.read_text("utf-8-sig", "surrogateescape") if path.is_file() else ""


def write_card(
    folder: Path,
    config: CrfNerConfig,
    earlier: str,
    repo_id: str | None = None,
    extra: Mapping[str, Any] | None = None,
) -> None:
    """Write the card, with `extra` metadata and all that a person added to the `earlier` one."""
    theirs, text = _split(earlier)
    extra = extra or {}
    tags = [tag for given in (theirs, extra) for tag in _listed(given.get("tags"))]
    kept = {key: value for key, value in theirs.items() if key not in _OUR_KEYS}
    metadata = _metadata(config, repo_id) | kept | dict(extra)
    metadata["tags"] = list(dict.fromkeys([*_TAGS, *tags]))
    before, _, rest = text.partition(_OPENING)
    card = ModelCard.from_template(
        _Metadata(metadata),
        template_str=_TEMPLATE,
        before=before.strip("\r\n") if before.strip() else "",
        after=rest.partition(_CLOSING)[2].strip("\r\n"),
        opening=_OPENING,
        closing=_CLOSING,
        **_contents(config, repo_id),
    )
    (folder / CARD).write_text(card.content, "utf-8", "surrogateescape")


def _listed(tags: object) -> list[str]:
    return [] if not tags else list(map(str, tags if isinstance(tags, list) else [tags]))


def _split(card: str) -> tuple[dict[str, Any], str]:
    """Metadata and text. Metadata that cannot be read stays, as text."""
    match = _FRONT_MATTER.match(card)
    try:
        metadata = match and (yaml.safe_load(match[1]) or {})
    except yaml.YAMLError:
        metadata = None
    return (metadata, card[match.end() :]) if match and isinstance(metadata, dict) else ({}, card)


def _metadata(config: CrfNerConfig, repo_id: str | None) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "library_name": "transformers",
        "pipeline_tag": "token-classification",
    }
    summary = config.training_summary or {}
    if base := summary.get("base", {}).get("hub_id", config.encoder_name):
        metadata["base_model"] = base
    source = summary.get("data", {}).get("name")
    results = [
        {
            "task": {"type": "token-classification", "name": "Named entity recognition"},
            "dataset": {"type": source or "custom", "name": source or "Custom data", "split": part},
            "metrics": [
                {"type": measure, "value": scores[key], "name": f"{title}, {names}"}
                for subset, names in _SUBSETS.items()
                for measure, title in _MEASURES.items()
                if (key := f"{subset}_{measure}") in scores
            ],
        }
        for part, scores in summary.get("scores", {}).items()
        if not _is_agreement(scores)  # The Hub would list it as a result.
    ]
    return metadata | {"model-index": [{"name": repo_id or "hf-crf-ner", "results": results}]}


def _contents(config: CrfNerConfig, repo_id: str | None) -> dict[str, Any]:
    """What the template shows, with all of the user's text made plain."""
    parts = (config.training_summary or {}).get("scores", {})
    tables: dict[str, Iterable[Sequence[str]]] = {
        "scores": [
            (
                _titled(part, scores),
                names,
                *(f"{100 * scores[f'{subset}_{m}']:.1f}" for m in _MEASURES),
            )
            for part, scores in parts.items()
            for subset, names in _SUBSETS.items()
            if f"{subset}_f1" in scores
        ],
        "per_type": [
            (
                _titled(part, scores),
                label,
                f"{figures['gold']:,}",
                *(f"{100 * figures[m]:.1f}" for m in _MEASURES),
            )
            for part, scores in parts.items()
            for label, figures in scores.get("per_type", {}).items()
        ],
        "recipe": _recipe(config, config.training_summary or {}),
    }
    return {name: [list(map(_plain, row)) for row in rows] for name, rows in tables.items()} | {
        "repo_id": repo_id,
        "title": _plain(repo_id or "Named-entity tagger"),
        "types": map(_plain, tagset_of(config).types),
        "has_dev": "dev" in parts and not _is_agreement(parts["dev"]),
        "has_agreement": any(map(_is_agreement, parts.values())),
        "limits": _limits(config),
    }


def _is_agreement(scores: Mapping[str, Any]) -> bool:
    return scores.get("measure") == "agreement"


def _titled(part: str, scores: Mapping[str, Any]) -> str:
    return f"{part}, agreement" if _is_agreement(scores) else part


def _recipe(config: CrfNerConfig, summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    tagset, data = tagset_of(config), summary.get("data", {})
    if "base" in summary:
        yield "base", summary["base"]["name"]
    if "examples" in data:
        sizes = f"{data['examples']:,} examples, {data['entities']:,} entities"
        yield "training data", f"{data['name']}: {sizes}" if data.get("name") else sizes
    if labels := data.get("origins", data.get("labels")):
        yield "labels", labels
    for key in "credit", "licence":
        if key in data:
            yield f"data {key}", data[key]
    yield from main_encoder(config).card_rows()
    yield "segmentation", str(segmentation_of(config))
    yield "word features", ", ".join(config.word_features or ["none"])
    yield "head", f"{config.head}, {'constrained' if config.constrained else 'unconstrained'}"
    yield "tags", ", ".join(tagset.labels)
    yield "decoder", f"{config.decoder} {config.threshold or ''}".strip()
    for name, value in summary.get("settings", {}).items():
        if value is not None:
            yield name.replace("_", " "), f"{value:g}" if isinstance(value, float) else str(value)


def _limits(config: CrfNerConfig) -> Iterator[str]:
    yield "It suits the language and kind of text that it was trained on, and may share its biases."
    if (depth := config.nesting_depth) > 1:
        yield f"It learnt entities that nest {depth} deep. `logits` hold only the outer ones."
        yield "Entities never cross each other, or the places where text is cut."
    else:
        yield "Entities never overlap or nest, and do not cross the places where text is cut."
    if unjudged := (config.training_summary or {}).get("base", {}).get("unjudged"):
        yield f"It has {_plain(', '.join(unjudged))} from its base; dev data did not test those."
    if "origins" in (config.training_summary or {}).get("data", {}):
        yield "It learnt from labels that machines made, and may repeat their mistakes."
    if config.expects_case:
        yield "It relies on capital letters, and finds little in text that is all in one case."
    if config.calibration:
        yield "Probabilities were calibrated on dev data, and hold only for text like it."
    else:
        yield "Probabilities are the model's own and uncalibrated."
    if config.context_words or config.carries_names:
        yield "It reads each sentence with others of its text, so it does best on whole texts."
    if config.known_words is not None:
        yield "It reads every word that training did not show as unknown."
    if attributes_of(config) or config.units != "words":
        yield 'It reads spellings, so `pipeline("ner")` cannot run it; use the calls above.'
    if stores_training_words(config):
        yield "It stores hashes of training words, against which a guessed word can be checked."


def _plain(text: str) -> str:
    """`text` with nothing left that Markdown or HTML would obey, or turn into a link."""
    if re.fullmatch(r"[\w ,.:+/-]*", text) and not re.search(r"_|://|www\.", text):
        return text
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", printable(text))
