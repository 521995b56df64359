"""Runs that meet another run, a full disk or a damaged checkpoint."""

import os
import signal
import sys
from contextlib import contextmanager

import psutil
import pytest
from transformers import TrainerCallback

import hf_crf_ner as ner
from hf_crf_ner.training.finetuning import run as finetuning
from tests.builders import assert_same_weights, random_tagger, synthetic_examples

TRAIN = synthetic_examples(20)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's limits and maps")


@pytest.fixture
def train(bert, tmp_path):
    options = {"finetune": True, "epochs": 3, "batch_size": 16, "device": "cpu"}
    options["checkpoint_dir"] = tmp_path / "run"
    return lambda **more: ner.train(TRAIN, encoder=bert, **options | more)


@contextmanager
def at_epoch(number, action):
    class Watcher(TrainerCallback):
        def on_epoch_begin(self, args, state, control, **_):
            if state.epoch == number:
                action()

    class Watched(ner.CrfNerTrainer):
        def train(self, **options):
            self.add_callback(Watcher)
            return super().train(**options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finetuning, "CrfNerTrainer", Watched)
        yield


def interrupt():
    raise KeyboardInterrupt


def test_a_second_run_in_one_checkpoint_folder_is_refused(train, tmp_path):
    def intrude():
        with pytest.raises(ner.NerError, match=r"Another run.*checkpoint_dir"):
            train(seed=1)

    expected = train()
    with at_epoch(1, intrude):
        assert_same_weights(train().model, expected.model)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["optimizer.pt", "model.safetensors", "trainer_state.json"])
@pytest.mark.parametrize(("damaged", "said"), [([4], "checkpoint-2"), ([2, 4], "afresh")])
def test_a_damaged_checkpoint_is_named_and_passed_over(
    train, tmp_path, name, damaged, said, capsys
):
    expected = train()
    with at_epoch(2, interrupt), pytest.raises(KeyboardInterrupt):
        train()
    for step in damaged:
        (file,) = tmp_path.glob(f"run/*/checkpoint-{step}/{name}")
        os.truncate(file, file.stat().st_size // 2)
    with pytest.warns(ner.DataWarning, match=f"checkpoint-..{name} is damaged"):
        assert_same_weights(train().model, expected.model)
    assert said in capsys.readouterr().err


@contextmanager
def room_for(size):
    """No file can grow past `size`, which its writer meets as it would a full disk."""
    import resource

    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@on_linux
@pytest.mark.usefixtures("capsys")  # Captured output would be a file too.
@pytest.mark.parametrize("size", [1000, 30_000, 60_000], ids=["config", "weights", "optimizer"])
def test_a_full_disk_in_training_is_one_message(train, size):
    train(epochs=1, progress=False)
    with room_for(size), pytest.raises(ner.NerError, match=r"Cannot save to .*run.*free space"):
        train(progress=False)


@on_linux
@pytest.mark.usefixtures("capsys")
@pytest.mark.parametrize("size", [1000, 30_000])
def test_a_full_disk_in_saving_leaves_the_earlier_model_whole(bert, size, tmp_path):
    random_tagger(None).save(folder := tmp_path / "model")
    tagger, before = random_tagger(bert), {file: file.read_bytes() for file in folder.iterdir()}
    for save in (tagger.save, tagger.model.save_pretrained):
        with room_for(size), pytest.raises(ner.NerError, match=r"to '[^']*model': File too large"):
            save(folder)
        assert {file: file.read_bytes() for file in folder.iterdir()} == before


def mapped_in(folder):
    return [m.path for m in psutil.Process().memory_maps() if m.path.startswith(str(folder))]


@on_linux
def test_a_loaded_model_keeps_no_file_mapped(bert, tmp_path):
    random_tagger(bert, word_features=True).save(tmp_path)
    loaded = ner.load(tmp_path), ner.CrfNerModel.from_pretrained(tmp_path)
    assert mapped_in(tmp_path) == []
    loaded[0].save(tmp_path)


@on_linux
def test_a_resumed_run_has_no_file_mapped_when_it_removes_them(train, tmp_path, monkeypatch):
    with at_epoch(2, interrupt), pytest.raises(KeyboardInterrupt):
        train()
    mapped = []
    monkeypatch.setattr(
        "shutil.rmtree", lambda path, **_: mapped.extend([*mapped_in(tmp_path), None])
    )
    train()
    assert set(mapped) == {None}


@on_linux
def test_the_frozen_fit_closes_its_map_before_its_file(bert, tmp_path, monkeypatch):
    seen = []

    @contextmanager
    def watched():
        with (tmp_path / "states").open("wb+") as file:
            yield file
            seen.append(mapped_in(tmp_path))

    monkeypatch.setattr("hf_crf_ner.training.frozen.storage.free_memory", lambda: 0)
    monkeypatch.setattr("tempfile.TemporaryFile", watched)
    ner.train(TRAIN, encoder=bert, l2=1, device="cpu", progress=False)
    assert seen == [[]]
