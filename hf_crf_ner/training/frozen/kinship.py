"""What the frozen fit makes of two tags being akin: they share weights, and err more cheaply.

The figures were chosen on dev; see docs/evidence/few-sentences.md.
"""

import torch
from torch import Tensor

from hf_crf_ner.core.text.schemes import parse_tag
from hf_crf_ner.core.text.tagset import TagSet

# A tag's weights are a sum of parts, with these prior variances. `O` has only its own.
_OWN, _OF_TYPE, _OF_PREFIX, _OF_ANY_ENTITY, _OUTSIDE = 0.075, 0.225, 0.075, 0.125, 0.5
# The margins by which a word's true type must win, inside an entity and outside.
_MISTAKEN, _INVENTED = 3.0, 2.0


def _relations(tagset: TagSet) -> tuple[Tensor, Tensor, Tensor]:
    """Which tags are of entities (tags,), and which pairs share a type, or a prefix."""
    tags = [parse_tag(label) for label in tagset.labels]
    return (
        torch.tensor([bool(tag.label) for tag in tags]),
        torch.tensor([[a.label == b.label for b in tags] for a in tags]),
        torch.tensor([[a.prefix == b.prefix for b in tags] for a in tags]),
    )


def tag_covariance(tagset: TagSet) -> Tensor:
    """(tags, tags): the prior covariance of one input's weights, when its penalty is 1."""
    named, same_type, same_prefix = _relations(tagset)
    own = torch.eye(len(tagset))
    shared = _OWN * own + _OF_TYPE * same_type + _OF_PREFIX * same_prefix + _OF_ANY_ENTITY
    return torch.where(named.outer(named), shared, _OUTSIDE * own)


def tag_costs(tagset: TagSet) -> Tensor:
    """(true tags, tags): the cost of giving a word each tag. The right type is always free."""
    named, same_type, _ = _relations(tagset)
    return torch.where(named, _MISTAKEN, _INVENTED)[:, None] * ~same_type
