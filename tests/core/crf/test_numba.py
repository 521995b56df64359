"""The Numba back end beside threads, forks and caches. Its results are in test_chain.py."""

import os
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from numba.core.dispatcher import Dispatcher

import hf_crf_ner as ner
from hf_crf_ner.core.crf import numba_lattice, numba_passes
from hf_crf_ner.core.crf.blocks import layout_of
from hf_crf_ner.core.crf.lattice import LARGEST_SCORE
from hf_crf_ner.core.text.tagset import TagSet
from tests.oracles import labels_of

LABELS = labels_of("bioes", "XYZ")

DECODE = """
import torch, hf_crf_ner as ner
from hf_crf_ner.core.crf.numba_passes import viterbi
assert ner.CRF(["O", "B-X"])(torch.eye(2)[None]).viterbi().tolist() == [[0, 1]]
print(ner.__file__, len(viterbi.stats.cache_misses))
"""


def results(seed):
    generator, crf = torch.Generator().manual_seed(seed), ner.CRF(LABELS).double()
    emissions = torch.randn(9, 20, len(LABELS), generator=generator, dtype=torch.float64)
    emissions[3] *= 1e4  # This row is redone in log space.
    mask = torch.arange(20) < torch.tensor([0, 20, 1, 20, 0, 7, 13, 20, 0])[:, None]
    chain = crf(emissions.requires_grad_(), mask)
    path = chain.viterbi()
    loss = chain.log_prob(path)
    gradients = torch.autograd.grad(loss.sum(), [emissions, *crf.parameters()])
    return [path, loss.detach(), chain.marginals(), *gradients]


@pytest.fixture
def threads(monkeypatch):
    """Sets the number of threads that torch reports, and makes any batch worth them."""
    monkeypatch.setattr(numba_lattice, "_WORK_PER_THREAD", 1)
    return lambda count: monkeypatch.setattr(torch, "get_num_threads", lambda: count)


@pytest.mark.parametrize("count", [1, 2, 3, 50])
def test_it_follows_torchs_thread_count_with_the_same_results(threads, count, monkeypatch):
    expected, callers = results(0), []

    def spy(*arguments):
        callers.append(threading.get_ident())
        return numba_passes.forward(*arguments)

    threads(count)
    monkeypatch.setattr(numba_lattice, "forward", spy)
    torch.testing.assert_close(results(0), expected)
    assert len(callers) == min(count, 9)
    assert (len(set(callers)) > 1) == (count > 1)


@pytest.mark.parametrize(("scheme", "most"), [("bio", 0.55), ("bioes", 0.3)])
def test_it_pays_for_few_forbidden_transitions_in_any_order_of_labels(scheme, most):
    labels = labels_of(scheme, map(str, range(180)))
    random.Random(0).shuffle(labels)
    layout, _ = layout_of(TagSet(labels), True)
    assert max(len(layout.outgoing.cells), len(layout.incoming.cells)) < most * len(labels) ** 2


def test_its_exponential_is_exact_over_all_moderate_scores():
    scores = torch.linspace(-LARGEST_SCORE, LARGEST_SCORE, 5001, dtype=torch.float64)[1:-1]
    emissions = torch.stack([torch.zeros_like(scores), scores], 1)[:, None]
    found = ner.CRF(["O", "B-X"]).double()(emissions).marginals()[:, 0, 1]
    np.testing.assert_allclose(found, scores.sigmoid(), rtol=2e-15)


def test_concurrent_calls_do_not_disturb_each_other(threads):
    kernels = [item for item in vars(numba_passes).values() if isinstance(item, Dispatcher)]
    assert {kernel.targetoptions["nogil"] for kernel in kernels} == {True}
    threads(2)
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(results, range(16))), [*map(results, range(16))])


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_forked_data_loaders_can_use_it(threads):
    threads(2)
    expected = [results(seed) for seed in range(4)]
    loader = torch.utils.data.DataLoader(
        range(4),
        None,
        collate_fn=results,
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    torch.testing.assert_close(list(loader), expected)


def test_an_install_that_cannot_be_written_compiles_once_or_else_every_time(tmp_path):
    source, package = Path(ner.__file__).parent, tmp_path / "hf_crf_ner"
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops even root from writing there.
    (package / "core" / "crf" / "__pycache__").touch()
    (tmp_path / "file").touch()

    def compilations(user_cache):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / user_cache)}
        environment.pop("NUMBA_CACHE_DIR", None)
        command = [sys.executable, "-c", DECODE]
        printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        assert printed.startswith(str(package))
        return int(printed.split()[-1])

    assert [compilations(place) for place in ("cache", "cache", "file")] == [1, 0, 1]
