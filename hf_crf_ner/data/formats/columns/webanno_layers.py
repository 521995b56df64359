"""The columns that a WebAnno TSV file declares, and which of them holds the entities."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.parsing.column_names import TAGS, plain
from hf_crf_ner.data.parsing.source import Source
from hf_crf_ner.data.parsing.word_tables.columns import Row, chosen_index, note_other_column

FIXED_COLUMNS = 3  # The token's number, offsets and text.

_LAYER = re.compile(r"#T_(SP|CH|RL)=(.*)")
_ENTITY_LAYER = "NamedEntity"
_BUILT_IN = ("de.tudarmstadt.ukp.dkpro.", "org.dkpro.")  # Parts of speech, lemmas and the like.
_LABEL_FEATURES = ("value", "type", "category", "entitytype", *TAGS)
_STACKED = re.compile(r"(?:\\.|[^|])+")
_NUMBERED = re.compile(r"((?:\\.|[^\\\[])*+)\[([0-9]+)\]")
_ESCAPE = re.compile(r"\\([\\\[\]|_;*tnr]|->)")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r"}


class Feature(NamedTuple):
    """A column of a layer of spans. A layer with no features has one, whose `name` is empty."""

    column: int
    layer: str
    name: str
    may_be_entities: bool

    @property
    def title(self) -> str:
        return f"{self.layer}.{self.name}" if self.name else self.layer


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda match: _CONTROLS.get(match[1], match[1]), text)


def annotations(cells: Sequence[str], feature: Feature) -> Iterator[tuple[str | None, str | None]]:
    """The label of each span in a row, and the number that ties it to other rows."""
    cell = cells[feature.column].strip() if feature.column < len(cells) else "_"
    for item in _STACKED.findall(cell) if cell != "_" else ():
        numbered = _NUMBERED.fullmatch(item)
        value, number = (numbered[1], numbered[2]) if numbered else (item, None)
        if not feature.name:
            yield feature.layer, number
        else:
            yield None if value in ("*", "") else unescaped(value), number


def entity_feature(source: Source, rows: Sequence[Row], tokens: Sequence[Row]) -> Feature | None:
    """The one that the user names, else the built-in layer's value, else the fullest."""
    features, width = _declared(rows)
    if source.options.tag_column is not None:
        return _named(source, features, width)
    labels = {
        feature: [label for row in tokens for label, _ in annotations(row.cells, feature)]
        for feature in features
        if feature.may_be_entities
    }
    counts = {feature: sum(map(bool, found)) for feature, found in labels.items()}
    filled = [feature for feature, count in counts.items() if count]
    if not filled:
        if marked := next((feature for feature, found in labels.items() if found), None):
            line = next(row.line for row in tokens if list(annotations(row.cells, marked)))
            raise source.error(
                f"the spans of the layer {marked.layer} have no label, only `*`; "
                f"give each a {quoted(marked.name)} in the tool, and export again.",
                line,
            )
        return next(iter(labels), None)
    best = max(filled, key=lambda f: (f.layer == _ENTITY_LAYER, counts[f], _names_labels(f)))
    for feature in filled:
        if feature != best:
            note_other_column(source, rows[0].line, best.title, feature.title)
    return best


def _names_labels(feature: Feature) -> bool:
    return plain(feature.name) in _LABEL_FEATURES


def _declared(rows: Sequence[Row]) -> tuple[list[Feature], int]:
    """The features of spans, and the number of all columns."""
    features, column = [], FIXED_COLUMNS
    for match in filter(
        None, (_LAYER.fullmatch(row.cells[0].strip()) for row in rows if row.cells)
    ):
        path, *names = match[2].split("|")
        layer, previous = path.rpartition(".")[2], ""
        for name in names or [""]:
            # A slot takes two columns: its roles and its targets.
            is_link = name.startswith("ROLE_") or previous.startswith("ROLE_")
            if match[1] == "SP" and not is_link:
                is_ours = layer == _ENTITY_LAYER or not path.startswith(_BUILT_IN)
                features.append(Feature(column, layer, name, is_ours and name != "identifier"))
            column, previous = column + 1, name
    return features, column


def _named(source: Source, features: Sequence[Feature], width: int) -> Feature | None:
    chosen = source.options.tag_column
    if isinstance(chosen, str):
        found = [f for f in features if plain(chosen) in map(plain, (f.title, f.layer, f.name))]
    else:
        index = chosen_index(source, "tag_column", chosen, (), width) or 0
        found = [feature for feature in features if feature.column == index % width]
    if found or not features:  # The export of a document leaves out the layers that it lacks.
        return max(found, key=lambda f: (f.may_be_entities, _names_labels(f)), default=None)
    titles = ", ".join(quoted(feature.title) for feature in features[:8])
    raise source.error(f"`tag_column` is none of its layers of spans; name one of {titles}.")
