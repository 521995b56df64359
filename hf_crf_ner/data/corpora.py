"""The corpora that come with the library."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..core.errors import check_choice
from ..core.schemes import SCHEMES

if TYPE_CHECKING:
    from datasets import DatasetDict

CORPORA = ("finance",)


def load_corpus(
    name: str,
    *,
    config: str | None = None,
    sizes: Mapping[str, int] | None = None,
    seed: int | None = None,
    scheme: str = "bio",
) -> "DatasetDict":
    """The built-in corpus `name`, one sentence a row, with its `ner_tags` in `scheme`.

    "finance" is synthetic and needs no download. Its `config` is "cased" (the default) or
    "lowercased", `sizes` maps splits to numbers of documents, and `seed` draws other text about
    the same companies. docs/finance-corpus.md describes it.
    """
    check_choice("name", name, CORPORA)
    check_choice("scheme", scheme, SCHEMES)
    # Imported late, so that listing the names does not wait for `datasets`.
    from .finance.builder import load_finance

    return load_finance(config, sizes, seed, scheme)
