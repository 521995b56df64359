"""The frozen model that reads all the training sentences, and says what their marks are worth."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hf_crf_ner.core.config import segmentation_of, set_segmentation, tagset_of
from hf_crf_ner.core.decoding.posterior import Posterior
from hf_crf_ner.core.encoders.kinds import kind_named
from hf_crf_ner.core.tagging.scorer import Posteriors
from hf_crf_ner.core.text.schemes import OUTSIDE
from hf_crf_ner.training.frozen.blocks import Block, FeatureBlock, StateBlock
from hf_crf_ner.training.frozen.fit import default_setting
from hf_crf_ner.training.frozen.inputs import Inputs, fitting_device
from hf_crf_ner.training.frozen.problem import Problem, Setting
from hf_crf_ner.training.frozen.weights import ChainWeights, outer_head, posteriors_of
from hf_crf_ner.training.noisy.likeness import Likeness, Vocabulary, likeness_of
from hf_crf_ner.training.noisy.marks import Marks, classes_of, opening_tags
from hf_crf_ner.training.run import Run
from hf_crf_ner.training.starting import new_tagger
from hf_crf_ner.training.targets import STRETCH, Counts, Target, gold_evidence

# The evidence at a marked word, against the 0 of its tag. See docs/evidence/weak-labels.md.
_OTHER_PLACE, _OTHER_TYPE, _NO_ENTITY = -2.0, -3.0, -4.0
_USUAL_SHARE = 0.05  # Those figures are for a type that is marked on this share of the words.
# The bounds on the evidence for an entity at an unmarked word. Inside a name, even "of" may stand.
_LEAST_TO_OPEN, _LEAST_TO_CONTINUE, _MOST = -6.0, -2.0, 2.0
_PLAINLY_OUTSIDE = -2.0  # Log-odds below which the first, rough fit takes a word as `O`.
# States that doubt more of the marks than this may say too little, so word features join them.
_MOST_DOUBT = 0.2
_ROUGH, _TOLERANCE = 0.1, 0.02
_L2, _LIKENESS_L2, _FEATURE_LIKENESS_L2 = 1.5, 4.0, 1.0


class Lesson(NamedTuple):
    """What is learnt from a source."""

    head: ChainWeights  # It holds for any text.
    evidence: Tensor  # (words, tags): what the source adds to that, for the judge's own words.


class Judge:
    """Its sentences stand longest first, and its tables have a row for each of their words.

    It reads the run's own encoder. For the hash encoder, which knows nothing yet, it reads word
    features. With several processes, each one judges all the sentences.
    """

    def __init__(self, run: Run) -> None:
        self.run = run = _frozen(replace(run, workspace=run.workspace.alone()))
        self.tagset, self.device = tagset_of(run.config), fitting_device(run.workspace.device)
        inputs, filled = run.encode_own(run.sentences), run.own_places()
        self.places = [filled[index] for index in inputs.order]  # Each sentence's, in the run.
        self.sentences = [run.sentences[place] for place in self.places]
        self.inputs = replace(inputs, order=range(len(filled)))
        self.stretch = 1.0 if run.options.plain_fit else STRETCH
        self.vocabulary = Vocabulary.of([word for s in self.sentences for word in s.words])

    def tags(self, marks: Marks) -> Tensor:
        """(words,)."""
        return marks.tags(self.tagset, self.inputs.lengths)

    def classes(self, marks: Marks) -> Tensor:
        """(words,): 0 for an unmarked word, and otherwise its type, counted from 1."""
        return classes_of(self.tagset)[self.tags(marks)]

    def likeness(self, marks: Marks) -> Likeness:
        classes, types = self.classes(marks), len(self.tagset.types)
        return likeness_of(classes, marks.heard, types, self.vocabulary, self._blocks, self.device)

    @cached_property
    def _blocks(self) -> dict[str, tuple[Block, float]]:
        is_dense = self.inputs.states is not None
        l2 = _LIKENESS_L2 if is_dense else _FEATURE_LIKENESS_L2
        return {"inputs": (self.block(self.inputs), l2)}

    def block(self, inputs: Inputs) -> Block:
        """The states if there are any, since word features would mostly learn names by heart."""
        processes = self.run.workspace.processes
        if inputs.states is not None:
            return StateBlock(inputs.states, self.device, processes)
        assert inputs.keys is not None
        model: Any = self.run.tagger.model
        known = model.word_features.keys.to(self.device)
        return FeatureBlock(inputs.keys, known, [1] * inputs.keys.shape[1], processes)

    def learn(self, marks: Marks) -> Lesson:
        """The head that best explains the marks."""
        if marks.taught is not None:
            return self._learn_teacher(marks.taught, marks.heard)
        tags, missed = self.tags(marks), self.likeness(marks).if_unmarked()[:, None]
        classes, opens = classes_of(self.tagset), opening_tags(self.tagset)
        is_marked, is_heard = classes[tags, None] > 0, marks.heard.any(1, keepdim=True)
        least = torch.where(opens, _LEAST_TO_OPEN, _LEAST_TO_CONTINUE)
        unmarked = missed.clamp(max=_MOST).maximum(least) * (classes > 0)
        evidence = torch.where(is_marked, self._evidence_of_marks(tags), unmarked) * is_heard
        # That objective is not convex, so the fit starts from one of the plain cases alone.
        is_plain = is_heard & (is_marked | (missed < _PLAINLY_OUTSIDE))
        plain = torch.where(is_plain, gold_evidence(tags, len(self.tagset)), 0.0)
        if self.inputs.states is not None:
            lesson = self._explain(plain, evidence, Setting(_L2, None))
            marginals = np.concatenate(self.beliefs(lesson).rows(Posterior.tag_marginals))
            doubts = marginals[is_marked[:, 0].numpy(), self.tagset.ids[OUTSIDE]]
            if doubts.mean() < _MOST_DOUBT or self.setting.word_l2 is None:
                return lesson
        return self._explain(plain, evidence, self.setting)

    def _explain(self, plain: Tensor, evidence: Tensor, setting: Setting) -> Lesson:
        def problem(table: Tensor) -> Problem:
            targets = list(map(Target, table.split(self.inputs.lengths)))
            return self._problem.towards(targets, self.run.centre)

        fit = problem(evidence).fit(setting, _TOLERANCE, problem(plain).fit(setting, _ROUGH))
        return Lesson(fit.weights.outer, evidence.to(self.device))

    def _learn_teacher(self, taught: Sequence[Counts], heard: Tensor) -> Lesson:
        rows = zip(taught, heard.split(self.inputs.lengths), strict=True)
        head = self.fit([Target(teacher=counts, weight=float(own.all())) for counts, own in rows])
        evidence = torch.cat([counts.tags for counts in taught]).log().clamp(min=_LEAST_TO_OPEN)
        return Lesson(head, (evidence * heard).to(self.device))

    def _evidence_of_marks(self, tags: Tensor) -> Tensor:
        """(words,) -> (words, tags). The rarer a type's marks are, the more each one says."""
        classes = classes_of(self.tagset)
        shares = torch.bincount(classes[tags], minlength=len(classes)).clamp(min=1) / len(tags)
        rarity = (_USUAL_SHARE / shares[classes, None]).log().clamp(min=0)
        others = torch.where(classes == 0, _NO_ENTITY, _OTHER_TYPE) - rarity
        table = torch.where(classes[:, None] == classes, _OTHER_PLACE, others)
        return table.fill_diagonal_(0.0)[tags]

    def fit(self, targets: Sequence[Target]) -> ChainWeights:
        problem = self._problem.towards(targets, self.run.centre)
        return problem.fit(self.setting, _TOLERANCE).weights.outer

    @property
    def setting(self) -> Setting:
        return default_setting(self.run.options)

    @cached_property
    def _problem(self) -> Problem:
        return self.problem(self.inputs)

    def problem(self, inputs: Inputs) -> Problem:
        run = self.run
        return Problem(run.tagger.model, inputs, run.workspace, plain=run.options.plain_fit)

    def beliefs(self, lesson: Lesson) -> Posteriors:
        """What the head makes of the sentences, as sure as its loss was, given the evidence."""
        head = lesson.head.scaled(self.stretch)
        emissions = head.emissions(self.inputs) + lesson.evidence
        chain = outer_head(head.steps, self.tagset, constrained=True)
        return posteriors_of(chain, emissions, self.inputs).kept()


def _frozen(run: Run) -> Run:
    """The run as it would be without fine-tuning, and so with word features."""
    options = run.options
    if options.base is not None or not options.finetune:
        return run
    encoder = options.encoder if kind_named(options.encoder).can_freeze else None
    options = replace(options, encoder=encoder, finetune=False, word_features=None)
    tagger = new_tagger(run.data, run.sentences, tagset_of(run.config).types, 1, options)
    set_segmentation(tagger.model.config, segmentation_of(run.config))
    tagger.model.to(run.workspace.device)
    return replace(run, options=options, tagger=tagger)
