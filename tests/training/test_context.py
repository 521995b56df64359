"""Neighbouring sentences are read together and tagged apart."""

from dataclasses import replace

import pytest
import torch

import hf_crf_ner as ner
from hf_crf_ner import Example, Span
from hf_crf_ner.cli.main import main
from hf_crf_ner.core.model.processor import rows_in_context
from hf_crf_ner.core.text.example import context_groups
from hf_crf_ner.training import context as choosing
from hf_crf_ner.training.distributed import Processes
from hf_crf_ner.training.finetuning import run as finetuning
from hf_crf_ner.training.run import Run
from tests.builders import (
    assert_same_weights,
    batch_of,
    random_tagger,
    rig,
    scores_for,
    synthetic_examples,
)
from tests.training.runs import run_of

TEXT = "Ada Quill joined the ships in Bergen. We left Dunmarrow today."


def in_documents(examples, size):
    return [replace(e, doc_id=f"d{index // size}") for index, e in enumerate(examples)]


TRAIN, DEV = in_documents(synthetic_examples(48), 4), in_documents(synthetic_examples(20, 1), 5)


def with_context(tagger):
    tagger.model.config.context_words = 200
    return tagger


def scored(examples):
    return [
        (s.start, s.end, s.label, pytest.approx(s.score, abs=1e-4))
        for e in examples
        for s in e.spans
    ]


def test_a_group_stays_within_one_document_and_the_limit():
    shapes = [("a", 3), ("a", 2), ("a", 1), ("a", 9), ("b", 1), ("a", 1), (None, 1), (None, 1)]
    sentences = [Example(["w"] * size, doc_id=document) for document, size in shapes]
    assert [len(group) for group in context_groups(sentences, 5)] == [2, 1, 1, 1, 1, 1, 1]
    assert len(context_groups(sentences, 0)) == len(sentences)


@pytest.mark.parametrize("architecture", ["bert", "roberta"])
def test_the_encoder_reads_a_group_as_one_text(encoder_of, architecture):
    tagger = with_context(random_tagger(encoder_of(architecture)))
    group = [DEV[0], Example([], doc_id="d0"), *DEV[1:3]]
    _, [row] = rows_in_context(group, tagger.processor.encode(group), tagger.model.config)
    assert row.pop("sentence_lengths") == [len(example.words) for example in group]
    [whole] = tagger.processor.encode([Example(w for e in group for w in e.words)], labels=False)
    assert {name: row[name] for name in whole} == whole


def test_chains_and_word_features_end_with_each_sentence(bert):
    tagger = with_context(random_tagger(bert, word_features=True))
    torch.nn.init.zeros_(tagger.model.classifier.weight)  # Only the encoder may see neighbours.
    examples = [*DEV[:2], Example([], doc_id="d0"), *DEV[2:]]
    _, rows = rows_in_context(examples, tagger.processor.encode(examples), tagger.model.config)
    together = tagger.model(**tagger.processor.collate(rows)).loss
    assert together.item() == pytest.approx(tagger.model(**batch_of(tagger, examples)).loss.item())
    alone = [replace(example, doc_id=None) for example in examples]
    assert scored(tagger.predict(examples)) == scored(tagger.predict(alone)) != []


@pytest.mark.parametrize("lengths", [[[2, 2]], [[1, 1]], [[4, -1]], [3], [[3], [3]], [[3.0]]])
def test_sentence_lengths_must_fit_the_words(bert, lengths):
    tagger = random_tagger(bert)
    batch = batch_of(tagger, [Example(["Ask", "Bram", "."])], labels=False)
    tagger.model(**batch, sentence_lengths=torch.tensor([[1, 0, 2, -100]]))
    with pytest.raises(ner.NerError, match="`sentence_lengths` must"):
        tagger.model(**batch, sentence_lengths=torch.tensor(lengths))


def test_no_entity_crosses_into_the_next_sentence(bert):
    tagger = rig(with_context(random_tagger(bert)), scores_for(["B-PER", "I-PER"]))
    first, second = tagger.predict([Example([word], doc_id="d") for word in ("Ada", "Quill")])
    assert first.spans == (Span(0, 1, "PER"),)
    assert all(span.end == 1 for span in second.spans)


def test_a_text_is_context_for_its_own_sentences_only(bert):
    tagger = with_context(random_tagger(bert))
    alone, other = tagger.tag(TEXT), "Ask Tolvane, then go."
    among = tagger.tag_many([other, TEXT, other])[1]
    assert [e.score for e in among] == pytest.approx([e.score for e in alone], abs=1e-5)
    tagger.model.config.context_words = 0
    assert [e.score for e in tagger.tag(TEXT)] != pytest.approx([e.score for e in alone], abs=1e-5)


def test_presets_land_in_their_own_sentence(bert):
    entities = with_context(random_tagger(bert)).tag(TEXT, preset={"today": "PER"})
    assert ("today", "PER", 1.0) in [(e.text, e.label, e.score) for e in entities]


@pytest.mark.parametrize(
    "options", [{"word_features": True}, {"finetune": True, "epochs": 2, "name_dropout": 0.3}]
)
def test_training_and_the_saved_model_agree(bert, tmp_path, options):
    ner.train(TRAIN, DEV, encoder=bert, context=True, decoder="threshold", **options).save(tmp_path)
    tagger = ner.load(tmp_path)
    recorded = tagger.model.config.training_summary["scores"]["dev"]["strict_f1"]
    assert ner.score(DEV, tagger.predict(DEV)).to_dict()["strict_f1"] == recorded > 0
    assert "neighbouring sentences" in (tmp_path / "README.md").read_text()
    served = tagger.model.pipeline_results([TEXT], None, aggregation_strategy="simple")[0]
    assert [entity["score"] for entity in served] == [entity.score for entity in tagger.tag(TEXT)]


@pytest.mark.parametrize("options", [{"l2": 1}, {"finetune": True, "epochs": 1}])
@pytest.mark.usefixtures("fast_int8")
def test_empty_sentences_and_unknown_tags_from_training_to_the_report(bert, tmp_path, options):
    odd = [Example([], doc_id="odd"), Example(["Ask", "Bram"], doc_id="odd", unknown=[1])]
    train, dev = ([Example([], doc_id="blank"), *odd, *part] for part in (TRAIN, DEV))
    dropout = ner.NameDropout(0.3, mode="substitution")
    tagger = ner.train(train, dev, encoder=bert, context=True, name_dropout=dropout, **options)
    tagger.save(tmp_path / "model")
    ner.write(dev, tmp_path / "dev.jsonl")
    outputs = f"--report {tmp_path}/report.html --predictions {tmp_path}/found.jsonl"
    line = f"evaluate {tmp_path}/model {tmp_path}/dev.jsonl --int8 --decoder f1 {outputs}"
    assert main(line.split()) == 0
    expected = ner.load(tmp_path / "model", int8=True).predict(dev, decoder="f1")
    assert scored(ner.read(tmp_path / "found.jsonl")) == scored(expected) != []


def test_held_out_data_without_documents_is_warned_of(bert, tmp_path, capsys):
    lone = synthetic_examples(9)
    with pytest.warns(ner.DataWarning, match="dev data .* without `context`"):
        tagger = ner.train(TRAIN, lone, encoder=bert, context=True, l2=1, word_l2=1)
    tagger.save(tmp_path / "model")
    ner.write(lone, tmp_path / "test.conll")
    assert main(f"evaluate {tmp_path}/model {tmp_path}/test.conll".split()) == 0
    assert "The test data has no neighbouring sentences" in capsys.readouterr().err


def test_a_batch_holds_as_many_sentences_as_without_context(bert, monkeypatch):
    sizes = []
    monkeypatch.setattr(
        finetuning, "_run", lambda trainer, *_: sizes.append(trainer.args.train_batch_size)
    )
    for context in False, True:
        ner.train(TRAIN, encoder=bert, finetune=True, context=context)
    assert sizes == [8, 4]


def scoring(monkeypatch, with_context, without):
    def fscore(run):
        return with_context if run.config.context_words else without

    monkeypatch.setattr(choosing, "rough_fscore", fscore)


@pytest.mark.parametrize(("fscores", "chosen"), [((0.6, 0.5), True), ((0.5, 0.5), False)])
def test_dev_decides_on_context_and_the_model_is_as_if_asked(bert, monkeypatch, fscores, chosen):
    scoring(monkeypatch, *fscores)
    left_open = ner.train(TRAIN, DEV, encoder=bert).model
    asked = ner.train(TRAIN, DEV, encoder=bert, context=chosen).model
    assert left_open.config.context_words == asked.config.context_words == 200 * chosen
    assert_same_weights(left_open, asked)


def test_context_is_chosen_where_only_the_neighbours_tell_the_type(bert, capsys):
    def document(number):
        clue, label = [("ships", "ORG"), ("Lake", "LOC")][number % 2]
        name = Example(["Bergen"], [Span(0, 1, label)], doc_id=str(number))
        return [Example([clue] * 4, doc_id=str(number)), name]

    train, dev = ([e for number in range(size) for e in document(number)] for size in (24, 8))
    tagger = ner.train(train, dev, encoder=bert)
    assert "Reading each sentence with its neighbours" in capsys.readouterr().err
    assert [e.spans[0].label for e in tagger.predict(dev)[1::2]] == ["ORG", "LOC"] * 4


@pytest.mark.parametrize(
    ("train", "dev", "options"),
    [
        (TRAIN, DEV, {"context": False}),
        (TRAIN, None, {}),
        (TRAIN, synthetic_examples(9), {}),
        (synthetic_examples(9), DEV, {}),
        (TRAIN, DEV, {"encoder": None}),
        (TRAIN, DEV, {"encoder": None, "context": False}),
    ],
)
def test_context_stays_off_unless_dev_can_decide(bert, monkeypatch, train, dev, options):
    scoring(monkeypatch, 1.0, 0.0)
    assert not ner.train(train, dev, **{"encoder": bert} | options).model.config.context_words


@pytest.mark.parametrize(("batch_size", "words"), [(None, 200), (4, 0)])
def test_finetuning_takes_the_context_that_dev_chose_unless_that_changes_the_batches(
    bert, monkeypatch, capsys, batch_size, words
):
    scoring(monkeypatch, 1.0, 0.0)
    configs = []
    monkeypatch.setattr(
        finetuning, "_run", lambda trainer, *_: configs.append(trainer.model.config)
    )
    ner.train(TRAIN, DEV, encoder=bert, finetune=True, batch_size=batch_size)
    assert configs[0].context_words == words
    assert capsys.readouterr().err.count("Reading each sentence") == 1


def test_training_reads_every_third_group_a_sentence_at_a_time(bert, monkeypatch):
    monkeypatch.setattr(Run, "encode", lambda run, sentences: sentences)
    with run_of(TRAIN[:24], encoder=bert, context=True) as run:
        groups = context_groups(run.encode_own(run.shown), 200)
    assert list(map(len, groups)) == [4, 4, 1, 1, 1, 1] * 2


def test_processes_share_out_whole_groups(bert, monkeypatch):
    monkeypatch.setattr("hf_crf_ner.training.options.CONTEXT_WORDS", 14)
    monkeypatch.setattr(Run, "encode", lambda run, sentences: sentences)
    train = in_documents(synthetic_examples(40), 40)

    def groups(examples):
        return [[examples[i].words for i in group] for group in context_groups(examples, 14)]

    for rank in range(2):
        with run_of(train, processes=Processes(rank, 2), encoder=bert, context=True) as run:
            assert groups(run.encode_own(run.sentences)) == groups(train)[rank::2]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (synthetic_examples(9), {}, "mark documents with -DOCSTART-"),
        (TRAIN, {"encoder": "hash"}, "needs a pretrained encoder"),
        (TRAIN, {"context": 64}, "must be True or False"),
    ],
)
def test_context_that_cannot_apply_is_refused(data, options, message):
    with pytest.raises(ner.NerError, match=message):
        ner.train(data, **{"context": True} | options)
