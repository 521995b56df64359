"""What the stages of training hand to each other: a model, and all that it is to learn from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from hf_crf_ner.core.config import CrfNerConfig
from hf_crf_ner.core.decoding.decoders import Decoder
from hf_crf_ner.core.encoders.kinds import main_encoder
from hf_crf_ner.core.model.scorer import TorchScorer
from hf_crf_ner.core.text.example import Example, context_groups
from hf_crf_ner.tagger import Tagger, scorer_of
from hf_crf_ner.training import aids
from hf_crf_ner.training.frozen.inputs import Inputs
from hf_crf_ner.training.frozen.weights import HeadWeights
from hf_crf_ner.training.name_dropout import drop_all
from hf_crf_ner.training.options import Options
from hf_crf_ner.training.targets import Target
from hf_crf_ner.training.workspace import Workspace
from hf_crf_ner.tuning.segmented import SegmentedData

Item = TypeVar("Item")


@dataclass(frozen=True)
class Run:
    """A sentence's *place* is its index in `sentences`, `owners` and `targets`."""

    options: Options
    workspace: Workspace
    tagger: Tagger
    data: SegmentedData  # The training examples.
    sentences: Sequence[Example]  # Their labelled sentences, then any copies for `all_cases`.
    owners: Sequence[int]  # The index of each sentence's example.
    targets: Sequence[Target]
    dev: SegmentedData | None
    centre: HeadWeights | None = None  # Where the fit starts, and what its penalty pulls towards.
    decoder: Decoder = field(default_factory=Decoder)  # The one to save if there is no dev.
    unjudged: Sequence[str] = ()  # Types of a base that neither the training data nor dev marks.
    records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # For the model card.

    @property
    def config(self) -> CrfNerConfig:
        return self.tagger.model.config

    @property
    def scorer(self) -> TorchScorer:
        return scorer_of(self.tagger)

    @cached_property
    def keeps_aids(self) -> bool:
        return aids.keeps_aids(self.options, main_encoder(self.config).schedule, self.data)

    @cached_property
    def shown(self) -> list[Example]:
        """The sentences as the frozen fit sees them: `partly_apart`, and after name dropout."""
        return drop_all(self.partly_apart, self.options.name_dropout, self.options.seed)

    @cached_property
    def partly_apart(self) -> list[Example]:
        """With context, every third group of sentences is taken out of its document.

        A model that had never read a sentence alone would do worse on short texts.
        """
        groups = context_groups(self.sentences, self.config.context_words)
        apart = {place for group in groups[2::3] if len(group) > 1 for place in group}
        return [replace(s, doc_id=None) if p in apart else s for p, s in enumerate(self.sentences)]

    def encode(self, sentences: Sequence[Example], *, exact: bool = False) -> Inputs:
        """What the head reads of `sentences`. Asking again does not run the encoder again."""
        source = self.options.encoder if self.options.base is None else id(self.options.base)
        return self.workspace.encodings.inputs(self.scorer, repr(source), sentences, exact=exact)

    def places_of(self, examples: Collection[int], *, copies: bool = True) -> list[int]:
        """The places of these examples' sentences, with or without the copies for `all_cases`."""
        owners, wanted = self.owners[: None if copies else len(self.data.sentences)], set(examples)
        return [place for place, owner in enumerate(owners) if owner in wanted]

    def own_places(self) -> list[int]:
        """The places of the sentences that this process fits to."""
        return [place for group in self._own_groups for place in group]

    def encode_own(self, sentences: Sequence[Example]) -> Inputs:
        """`encode`, for this process's share of `shown` or of the run's own `sentences`."""
        if not self.config.context_words:
            return self.encode([sentences[place] for place in self.own_places()])
        # Each group becomes a document, or it might be read together with its new neighbours.
        own = [(sentences[p], str(group.start)) for group in self._own_groups for p in group]
        return self.encode([s if s.doc_id is None else replace(s, doc_id=name) for s, name in own])

    def from_all_processes(self, own: Sequence[Item], default: Item) -> list[Item]:
        """An item for every place, given one for each of `own_places`."""
        shares = self.workspace.processes.from_all(dict(zip(self.own_places(), own, strict=True)))
        items = {place: item for share in shares for place, item in share.items()}
        return [items.get(place, default) for place in range(len(self.sentences))]

    @cached_property
    def _own_groups(self) -> Sequence[range]:
        groups = context_groups(self.sentences, self.config.context_words)
        filled = [group for group in groups if any(self.sentences[p].words for p in group)]
        return self.workspace.processes.share(filled)
