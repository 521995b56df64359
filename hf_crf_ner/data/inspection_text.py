"""The findings of `inspect` as text."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hf_crf_ner.core.text.errors import counted, printable
from hf_crf_ner.core.text.segmentation import Segmentation
from hf_crf_ner.data.files.errors import quoted
from hf_crf_ner.data.parsing.annotated import describe_repairs
from hf_crf_ner.data.reach import describe_reach
from hf_crf_ner.terminal_table import figure, format_rows

Finding = Mapping[str, Any]

_SHOWN = 10


def format_inspection(findings: Finding) -> str:
    blocks = [list(_part(part, findings["training"])) for part in findings["parts"]]
    blocks += _segmentation(findings["segmentation"])
    problems = [*_repairs(findings["repairs"]), *_problems(findings)]
    blocks += problems or [["No repairs and no inconsistent labels."]]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _part(part: Finding, training: str | None) -> Iterator[str]:
    files = part["files"]
    yield part["name"] + (f", {len(files):,} files" if len(files) > 1 else "")
    read_as = {
        key: sorted({f[key] for f in files if f[key]}) for key in ("format", "scheme", "encoding")
    }
    yield "  " + "; ".join(f"{key} {', '.join(found)}" for key, found in read_as.items() if found)
    sizes = [counted(part["documents"], "document")] if part["documents"] else []
    sizes += [counted(part["sentences"], "sentence"), counted(part["words"], "word")]
    sizes.append(counted(part["entities"], "entity", "entities"))
    if part["unknown_words"]:
        sizes.append(f"{counted(part['unknown_words'], 'word')} of unknown tag")
    yield "  " + ", ".join(sizes)
    for name, key in ("a sentence", "sentence_lengths"), ("an entity", "entity_lengths"):
        if part[key]:
            yield "  words in {}: {min:,} to {max:,}, median {median:,}".format(name, **part[key])
    types = sorted(part["types"].items(), key=lambda item: -item[1])
    rows = [[figure(count), figure(count / part["entities"]), label] for label, count in types]
    yield from (f"    {row}" for row in format_rows(rows, names_last=True).split("\n") if row)
    if nesting := part.get("nesting"):
        inner = counted(nesting["inner"], "entity lies", "entities lie")
        crossing = counted(nesting["crossing"], "crosses", "cross")
        yield f"  {inner} inside another ({figure(nesting['inner_share'])}), and {crossing} another"
        sizes = [figure(size) for size in nesting["by_depth"]]
        yield f"  depth {nesting['depth']}; entities from the outside in: {' / '.join(sizes)}"
    if part["unseen_share"] is not None:
        yield f"  {figure(part['unseen_share'])} of its entities are unseen in {training}"
    if missing := part["types_missing_from_training"]:
        yield f"  types missing from {training}: {', '.join(missing)}"


def _segmentation(found: Finding) -> Iterator[list[str]]:
    rules = Segmentation(found["units"], found["split_sentences"], found["split_lines"])
    missed = found["out_of_reach"]
    said = describe_reach(rules, found["entities"], [entity["text"] for entity in missed])
    yield [said, *filter(None, [found["warning"]])]
    if missed:
        yield _block("Out of reach", [f"{_place(e)}: {quoted(e['text'])}" for e in missed])


def _repairs(repairs: Sequence[Finding]) -> Iterator[list[str]]:
    by_kind = defaultdict(list)
    for repair in repairs:
        by_kind[repair["kind"]].append(f"{_place(repair)}: {quoted(repair['text'])}")
    for kind, rows in by_kind.items():
        done = describe_repairs(kind, len(rows))
        yield _block(done[0].upper() + done[1:], rows)


def _problems(findings: Finding) -> Iterator[list[str]]:
    if groups := findings["case_variants"]:
        yield _block("Types that differ only in case", [", ".join(group) for group in groups])
    if names := findings["ambiguous_names"]:
        heading = f"{counted(len(names), 'name')} labelled with more than one type"
        yield _block(heading, [f"{quoted(name['text'])}: {_types(name)}" for name in names])
    for key, heading in (
        ("conflicting_sentences", "labelled in more than one way"),
        ("shared_sentences", "duplicated across the files"),
    ):
        if found := findings[key]:
            rows = [
                f"{quoted(s['text'])}: {'; '.join(map(_place, s['places'][:3]))}" for s in found
            ]
            yield _block(f"{counted(len(found), 'sentence')} {heading}", rows)


def _types(name: Finding) -> str:
    """With the place of the rarest, which is the likeliest mistake."""
    counts = ", ".join(f"{use['count']:,} {label}" for label, use in name["types"].items())
    return f"{counts} ({_place(list(name['types'].values())[-1])})"


def _place(place: Finding) -> str:
    own_id = f", {place['id']}" if "id" in place else ""
    return f"{place['path']}, line {place['line']}{own_id}"


def _block(heading: str, rows: Sequence[str]) -> list[str]:
    rest = [f"and {len(rows) - _SHOWN:,} more, listed in the JSON"] if len(rows) > _SHOWN else []
    return [f"{heading}:", *(f"  {row}" for row in (*rows[:_SHOWN], *rest))]
