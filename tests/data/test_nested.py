"""Entities inside entities, through every reader and writer that can hold them."""

import json
import random
from dataclasses import replace

import pytest

import hf_crf_ner as ner
from hf_crf_ner import DataWarning, Example, NerError, Span
from hf_crf_ner.cli.main import main
from tests.data.repairs import read_file, repairs_of
from tests.scoring.corpora import nested_pairs

TEXT = "University of Bergen wins"
WORDS = TEXT.split()
SPANS = (Span(0, 3, "ORG"), Span(2, 3, "LOC"))
NESTED = Example(WORDS, SPANS, overlaps="keep")
OUTER, INNER = ["B-ORG", "I-ORG", "I-ORG", "O"], ["O", "O", "B-LOC", "O"]
REFUSAL = (
    r'overlap; .*--overlaps longest.*overlaps="keep" \(--overlaps keep\).*nested=True \(--nested\)'
)

_MARKS = [(14, 20, "LOC"), (0, 20, "ORG"), (14, 20, "LOC")]
_RESULTS = [{"value": {"start": a, "end": b, "labels": [label]}} for a, b, label in _MARKS]
RECORDS = {
    "doccano": {"text": TEXT, "label": _MARKS},
    "prodigy": {"text": TEXT, "spans": [{"start": a, "end": b, "label": t} for a, b, t in _MARKS]},
    "label-studio": {"id": 1, "data": {"text": TEXT}, "annotations": [{"result": _RESULTS}]},
    "gliner": {"tokenized_text": WORDS, "ner": [[2, 2, "LOC"], [0, 2, "ORG"], [2, 2, "LOC"]]},
    "spert": {
        "tokens": WORDS,
        "entities": [{"type": s.label, "start": s.start, "end": s.end} for s in SPANS],
        "relations": [],
    },
    "ours": {"tokens": WORDS, "ner_tags": OUTER, "nested_spans": [[2, 3, "LOC"]]},
}
FILES = {name: json.dumps([record]) for name, record in RECORDS.items()} | {
    "pubtator": "7|t|University of Bergen\n7|a|wins\n"
    "7\t0\t20\tUniversity of Bergen\tORG\t-\n7\t14\t20\tBergen\tLOC\t-\n",
    "webanno": "#FORMAT=WebAnno TSV 3.3\n"
    "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|value\n\n\n"
    f"#Text={TEXT}\n1-1\t0-10\tUniversity\tORG[1]\n1-2\t11-13\tof\tORG[1]\n"
    "1-3\t14-20\tBergen\tORG[1]|LOC[2]\n1-4\t21-25\twins\t_\n",
}


def columns(*rows, heading=""):
    return heading + "".join("\t".join(map(str, cells)) + "\n" for cells in zip(*rows, strict=True))


@pytest.mark.parametrize("name", FILES)
def test_each_way_with_overlaps(saved, name):
    path = saved(FILES[name])
    assert [e.spans for e in read_file(path, overlaps="keep").examples] == [SPANS]
    longest = read_file(path, overlaps="longest")
    assert [e.spans for e in longest.examples] == [SPANS[:1]]
    assert "overlap" in dict(repairs_of(longest))
    with pytest.raises(NerError, match=REFUSAL):
        ner.read(path)


@pytest.mark.filterwarnings("ignore::hf_crf_ner.DataWarning")
@pytest.mark.parametrize(
    "kind", ["jsonl", "offsets", "parquet", "spacy", "label-studio", "doccano", "brat"]
)
def test_writers_keep_all(tmp_path, kind):
    examples, _ = nested_pairs(random.Random(0), 30)
    ner.write(examples, tmp_path / "out", format=kind)
    found = ner.read(tmp_path / "out", overlaps="keep")
    assert [(e.words, e.spans) for e in found] == [(e.words, e.spans) for e in examples]
    assert kind != "brat" or "<OVERLAP>" in (tmp_path / "out/annotation.conf").read_text()


def test_a_dataset_keeps_scores_and_its_tags_are_the_outer_entities():
    spans = [Span(0, 3, "ORG", 0.5), Span(0, 1, "FAC", 0.25)]
    examples = [replace(NESTED, spans=spans, unknown=[3]), Example(["left"])]
    dataset = ner.to_dataset(examples, class_label=False)
    assert dataset[0]["ner_tags"] == [*OUTER[:3], "?"]
    for read, rows in (ner.from_dataset, dataset), (ner.read, dataset.to_pandas()):
        assert repr(read(rows, overlaps="keep")) == repr(examples)
    assert ner.to_dataset(examples[1:]).column_names == ["tokens", "ner_tags"]


def test_a_nested_span_beyond_the_words_is_refused(saved):
    record = RECORDS["ours"] | {"nested_spans": [[14, 20, "LOC"]]}
    with pytest.raises(NerError, match=r"line 1: the span \[14, 20\] .* does not fit 4 words"):
        ner.read(saved(json.dumps(record)), overlaps="keep")


def test_one_column_of_tags_gets_the_outer_entities(tmp_path):
    with pytest.warns(DataWarning, match="only the outer entities of 1 example"):
        ner.write([NESTED], tmp_path / "a.conll")
    assert ner.read(tmp_path / "a.conll")[0].spans == SPANS[:1]


def test_germevals_second_column_is_read_when_overlaps_are_kept(saved):
    path = saved(columns(range(1, 5), WORDS, OUTER, INNER))
    file = read_file(path, overlaps="keep")
    assert (file.examples, repairs_of(file)) == ([NESTED], [("nested_column", 1)])
    assert read_file(path).examples[0].spans == SPANS[:1]
    assert read_file(path, overlaps="keep", tag_column=4).examples[0].spans == SPANS[1:]
    path = saved(columns(INNER, OUTER, WORDS, heading="nested\ttag\tword\n"))
    assert read_file(path, overlaps="keep").examples == [NESTED]
    path = saved(json.dumps({"tokens": WORDS, "ner_tags": OUTER, "nested_ner_tags": INNER}))
    assert ner.read(path, overlaps="keep") == [NESTED]
    assert ner.read(path)[0].spans == SPANS[:1]


@pytest.mark.parametrize("other", [OUTER, ["B-UNI", "I-UNI", "I-UNI", "O"]])
def test_predictions_and_finer_types_are_no_nested_column(saved, other):
    file = read_file(saved(columns(WORDS, other, OUTER)), overlaps="keep")
    assert (file.examples[0].spans, repairs_of(file)) == (SPANS[:1], [("tag_column", 1)])


def test_hipes_nested_column_follows_an_entity_over_a_sentence_end(saved):
    heading = "TOKEN\tNE-COARSE-LIT\tNE-FINE-COMP\tNE-NESTED\tMISC\n"
    parts, inner = ["B-comp.name", "O", "O", "O"], ["O", "O", "B-LOC.adm.town", "O"]
    flags = ["_", "EndOfSentence", "_", "_"]
    path = saved(columns(WORDS, OUTER, parts, inner, flags, heading=heading))
    assert read_file(path, overlaps="keep").examples == [NESTED]


def test_spacy_reads_our_span_group_and_we_read_its(tmp_path):
    spacy = pytest.importorskip("spacy")
    path, text = tmp_path / "a.spacy", "University  of\nBergen wins"
    ner.write([replace(NESTED, text=text)], path)
    nlp = spacy.blank("xx")
    (doc,) = spacy.tokens.DocBin().from_disk(path).get_docs(nlp.vocab)
    assert [(s.text, s.label_) for s in doc.spans["sc"]] == [(text[:21], "ORG"), ("Bergen", "LOC")]
    assert [ent.label_ for ent in doc.ents] == ["ORG"]
    assert repairs_of(read_file(path)) == [("span_group", 1)]
    docs = [nlp(TEXT), nlp("Nobody")]
    docs[0].spans["mine"] = [spacy.tokens.Span(docs[0], s.start, s.end, s.label) for s in SPANS]
    docs[1].spans["mine"] = []
    spacy.tokens.DocBin(docs=docs).to_disk(path)
    found = ner.read(path, overlaps="keep", tag_column="mine")
    assert [(e.spans, e.unknown) for e in found] == [(SPANS, set()), ((), set())]
    with pytest.raises(NerError, match=r"doc.spans\['mine'\].*`tag_column`"):
        ner.read(path, overlaps="keep")


def test_crossing_spans_are_kept_and_counted(saved):
    marks = [[0, 20, "ORG"], [14, 20, "LOC"], [14, 20, "TEAM"], [14, 25, "EVENT"]]
    path = saved(json.dumps({"text": TEXT, "label": marks}))
    with pytest.warns(DataWarning, match="kept 1 span that crossed .* 'Bergen wins'"):
        assert len(ner.read(path, overlaps="keep")[0].spans) == 4
    inspection = ner.inspect(path, overlaps="keep")
    assert inspection.to_dict()["parts"][0]["nesting"] == {
        "inner": 2,
        "inner_share": 0.5,
        "depth": 3,
        "by_depth": [1, 1, 1],
        "crossing": 1,
    }
    assert "2 entities lie inside another (50.0%), and 1 crosses another" in repr(inspection)


@pytest.mark.parametrize("flags", [[], ["--format", "parquet"]])
def test_split_keeps_nesting_and_gives_every_part_the_same_columns(tmp_path, flags):
    examples = [NESTED, *(Example([str(number)], [Span(0, 1, "ORG")]) for number in range(9))]
    source, folder = tmp_path / "all.jsonl", tmp_path / "parts"
    ner.write(examples, source)
    assert main(["split", str(source), "-o", str(folder), "--overlaps", "keep", *flags]) == 0
    found = ner.read(folder, overlaps="keep")
    assert {(e.words, e.spans) for e in found} == {(e.words, e.spans) for e in examples}
    assert all(b"nested_spans" in part.read_bytes() for part in folder.iterdir())
