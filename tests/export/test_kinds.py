"""An export of each kind of tagger gives what its source gives."""

from importlib import import_module
from unittest.mock import Mock

import pytest
import torch
import transformers as hf

import hf_crf_ner as ner
from hf_crf_ner.core.portable.tagger import ExportedTagger
from hf_crf_ner.core.text.hiding import pack_vocabulary
from tests.builders import random_tagger, synthetic_examples
from tests.encoders import ARCHITECTURES, WORDS, wordpiece
from tests.oracles import labels_of

TEXT = "Ask Tolvane, then go. We left Lake Orrin-Vost today."
TEXTS = [
    TEXT,
    "",
    "Bram",
    " \n ",
    "ships leave Old Brindle near " * 30,  # Many windows.
    "Zoe\u0308 waved \u200b \ud800 [SEP] <s> 青岚镇 " + "Dunmarrow" * 9,  # One word fills some.
]


def exported(tagger, folder, **options):
    tagger.export(folder, name="my_ner", **options)
    return ExportedTagger(folder / "my_ner", threads=2)


def assert_same(found, expected):
    assert [(e.text, e.label, e.start) for e in found] == [
        (e.text, e.label, e.start) for e in expected
    ]
    assert [e.score for e in found] == pytest.approx([e.score for e in expected], abs=2e-4)


def assert_agrees(tagger, folder):
    export, expected = exported(tagger, folder), tagger.tag_many(TEXTS)
    assert any(expected)
    for text, together, wanted in zip(TEXTS, export.tag_many(TEXTS), expected, strict=True):
        assert_same(together, wanted)
        assert_same(export.tag(text), wanted)
    return export


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_each_architecture(architecture, encoder_of, tmp_path):
    assert_agrees(random_tagger(encoder_of(architecture), layers="all"), tmp_path)


def test_the_encoder_of_t5(tmp_path):
    config = hf.T5Config(vocab_size=300, d_model=16, d_kv=8, d_ff=8, num_layers=1, num_heads=2)
    for part in hf.T5EncoderModel(config), wordpiece():
        part.save_pretrained(tmp_path / "t5")
    assert_agrees(random_tagger(str(tmp_path / "t5"), window=32), tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({"word_features": True, "freeze_encoder": True}, {"context_words": 200}),
        ({"word_features": True}, {"carries_names": True}),
        ({"pooling": "mean", "layers": [1], "head": "softmax"}, {"units": "characters"}),
        ({"pooling": "max", "constrained": False}, {"known_words": pack_vocabulary(WORDS)}),
        ({"labels": labels_of("bioes", "AB")}, {"units": "parts", "split_sentences": False}),
    ],
)
def test_the_settings_of_a_transformer(options, settings, encoder_of, tmp_path):
    tagger = random_tagger(encoder_of("roberta"), **options)
    tagger.model.config.update(settings)
    assert_agrees(tagger, tmp_path)


@pytest.mark.parametrize(
    ("encoder", "options"),
    [
        (None, {}),
        (None, {"word_features": ["word+3", "shape"]}),
        ("hash", {}),
        (ner.HashEncoder(min_frequency=2, width=8, depth=0), {"word_features": True}),
    ],
)
@pytest.mark.parametrize("known_words", [None, pack_vocabulary(WORDS)], ids=["all", "some"])
def test_those_without_a_transformer(encoder, options, known_words, tmp_path):
    tagger = random_tagger(encoder, **options)
    tagger.model.config.known_words = known_words
    assert_agrees(tagger, tmp_path)
    assert "onnxruntime" not in (tmp_path / "pyproject.toml").read_text()


def test_the_hash_encoder_with_fixed_vectors(bert, tmp_path):
    assert_agrees(random_tagger(ner.HashEncoder(vectors=bert, width=8)), tmp_path)


def test_calibration_decoders_presets_and_given_words(tmp_path):
    tagger = random_tagger(None)
    saved = {"decoder": "threshold", "threshold": 0.3, "calibration": [0.7, -0.4]}
    tagger.model.config.update(saved)
    export, names = assert_agrees(tagger, tmp_path), {"Lake Orrin-Vost": "LOC"}
    for options in (
        {"decoder": "viterbi"},
        {"decoder": "f1"},
        {"threshold": 0.05},
        {"preset": names},
        {"preset": [(4, 7, "PER")]},
        {"preset": ner.Gazetteer(names, hint=True)},
    ):
        assert_same(export.tag(TEXT, **options), tagger.tag(TEXT, **options))
    assert_same(export.candidates(TEXT), tagger.candidates(TEXT))
    examples = [ner.Example([]), *synthetic_examples(5)]
    assert export.predict(examples) == tagger.predict(examples)
    assert export.predict(examples[:1]) == examples[:1]


def test_the_users_model_is_left_as_it_was(bert, tmp_path):
    tagger = random_tagger(bert)
    model, attention = tagger.model.train(), tagger.model.encoder.config._attn_implementation
    model.encoder.to(torch.bfloat16)
    assert exported(tagger, tmp_path).tag(TEXT)
    assert model.encoder.training
    assert model.encoder.dtype == torch.bfloat16
    assert model.encoder.config._attn_implementation == attention != "eager"


@pytest.mark.parametrize("architecture", ["roberta", "modernbert"])
def test_int8_is_close_and_has_no_float_matrix(architecture, encoder_of, tmp_path, capsys):
    import onnx

    tagger = random_tagger(encoder_of(architecture))
    export = exported(tagger, tmp_path, int8=True, texts=[TEXT])
    assert export._scorer().depends_on_batch
    assert not tagger._scorer().depends_on_batch
    assert "In int8, on your 1 text, it finds" in capsys.readouterr().err
    scores = [{e.text: e.score for e in t.candidates(TEXT, min_score=0)} for t in (export, tagger)]
    assert scores[0] == pytest.approx(scores[1], abs=0.15)
    weights = onnx.load(tmp_path / "my_ner" / "encoder.onnx").graph.initializer
    floats = [w.name for w in weights if w.data_type == w.FLOAT and sum(n > 2 for n in w.dims) > 1]
    assert all("position" in name for name in floats), floats
    # Larger weights would overflow on an x86 processor without VNNI.
    graph = onnx.load(tmp_path / "my_ner" / "encoder.onnx").graph
    factors = {node.input[1] for node in graph.node if node.op_type == "DynamicQuantizeMatMul"}
    assert {abs(onnx.numpy_helper.to_array(w)).max() for w in weights if w.name in factors} == {63}


def test_weights_that_are_too_large_for_one_file(bert, tmp_path, monkeypatch):
    tagger = random_tagger(bert)
    expected = exported(tagger, tmp_path / "whole", int8=True).tag(TEXT)
    monkeypatch.setattr("hf_crf_ner.export.tracing._LARGEST_FILE", 0)
    assert_same(exported(tagger, tmp_path / "apart", int8=True).tag(TEXT), expected)
    weights = tmp_path / "apart" / "my_ner" / "encoder.data"
    assert weights.stat().st_size
    assert weights.stat().st_mode == weights.with_suffix(".onnx").stat().st_mode


def test_the_older_exporter_is_told_where_large_weights_may_go(bert, tmp_path, monkeypatch):
    """It takes the place only from a string, and without one fails above 2 GB."""
    monkeypatch.setattr(torch.onnx, "export", export := Mock(wraps=torch.onnx.export))
    exported(random_tagger(bert), tmp_path)
    [call] = export.call_args_list
    assert (type(call.args[2]), call.kwargs["dynamo"]) == (str, False)


def test_the_newer_exporter_steps_in_for_the_older(bert, tmp_path, monkeypatch):
    export = torch.onnx.export

    def only_newer(*arguments, dynamo, **options):
        assert dynamo
        return export(*arguments, dynamo=dynamo, **options)

    monkeypatch.setattr(torch.onnx, "export", only_newer)
    assert_agrees(random_tagger(bert), tmp_path)


def test_an_export_takes_the_rules_of_the_library(tmp_path, monkeypatch):
    tagger, rules = random_tagger(None), ner.Rules(patterns={"WORD": "Orrin"}, identifiers=True)
    tagger.export(tmp_path, name="takes_rules")
    monkeypatch.syspath_prepend(tmp_path)
    export = import_module("takes_rules").load()
    assert "WORD" in [entity.label for entity in export.tag(TEXT, preset=rules)]
    assert export.redact(TEXT, preset=rules) == tagger.redact(TEXT, preset=rules)
