import pytest

from hf_crf_ner import DataWarning, Example, NerError, Span, score
from hf_crf_ner.scoring.alignment import check_aligned


def corpus(*texts):
    return [Example(text.split(" ")) for text in texts]


def refusal(gold, predicted):
    with pytest.raises(NerError) as caught:
        score(gold, predicted)
    return str(caught.value)


def test_a_different_length_is_named_with_both_beginnings():
    assert refusal(corpus("Hi", "Ada can't go"), corpus("Hi", "Ada ca n't go")) == (
        'Gold and predicted first differ at sentence 2: gold has 3 words ("Ada can\'t go"), '
        'predicted has 4 words ("Ada ca n\'t go"). '
        "Give both the same sentences, in the same order and split into the same words."
    )


@pytest.mark.parametrize("step", [1, -1], ids=["from predicted", "from gold"])
def test_a_missing_sentence_is_found_among_equal_lengths_and_after_a_typo(step):
    whole = corpus("Ada left .", "Bo left .", "Cy left .", "Di left .", "Ed left early .")
    lacking = corpus("Adda left .", "Bo left .", "Di left .", "Ed left early .")
    message = refusal(*[whole, lacking][::step])
    assert "at sentence 3:" in message
    assert '"Cy left ."' in message
    assert '"Di left ."' in message


def test_a_side_that_stops_early():
    message = refusal(corpus("a", "b c"), corpus("a"))
    assert 'sentence 2: gold has 2 words ("b c"), predicted has ended.' in message
    assert "Gold has 2 sentences and predicted 1." in message


def test_a_difference_deep_in_a_sentence_is_quoted():
    message = refusal(corpus("w " * 900 + "U.S. end"), corpus("w " * 900 + "U.S . end"))
    assert 'from word 901 they read "U.S. end" and "U.S . end"' in message


def test_the_message_is_one_short_line_whatever_the_words():
    message = refusal(corpus("\x1b[2J\n" + "x" * 9000), corpus("a b"))
    assert message.isprintable()
    assert len(message) < 300


def test_describe_names_the_place():
    with pytest.raises(NerError, match=r"sentence 2 \(index 1\):"):
        check_aligned(corpus("a", "b"), corpus("a"), describe=lambda index: f"index {index}")


def test_respelt_words_are_one_counted_warning_from_score_alone():
    gold = [*corpus("same"), Example(["Ada", "left", "Oslo"], [Span(0, 1, "PER")])]
    predicted = [*corpus("same"), Example(["ada", "left", "oslo"], [Span(0, 1, "PER")])]
    check_aligned(gold, predicted)
    with pytest.warns(DataWarning, match='2 words are .* sentence 2: "Ada" and "ada"') as caught:
        scores = score(gold, predicted)
    assert [warning.filename for warning in caught] == [__file__]
    assert scores.to_dict()["strict_f1"] == 1
