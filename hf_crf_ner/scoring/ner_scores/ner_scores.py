"""The script that `evaluate.load` looks for. It takes the first metric class that it finds here."""

from hf_crf_ner.scoring.metric import NerScores

__all__ = ["NerScores"]
