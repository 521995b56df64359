"""Two CPU processes on loopback do what one process does."""

import json
import shutil
import socket
from pathlib import Path

import pytest
from transformers import TrainingArguments

import hf_crf_ner as ner
from hf_crf_ner.cli.main import main
from tests.builders import assert_same_weights, random_tagger, synthetic_examples

# One launch runs several commands, since starting torch takes longer than any of them.
COMMANDS = """
import sys
from hf_crf_ner.cli.main import main
for command in sys.argv[1:]:
    assert main(command.split()) == 0

from tests.ecosystem.test_torchrun import one_plain_step
one_plain_step(processes=2).save("stepped")
"""
TRAINING = {
    "frozen": "--encoder encoder --word-features --name-dropout 0.3 --l2 1 --word-l2 1",
    "searched": "--encoder none --dev dev.conll",
    # The penalty keeps the frozen fit from winning on dev.
    "finetuned": "--encoder encoder --finetune --dev dev.conll --epochs 2 --learning-rate 1e-3 "
    "--no-word-features --l2 30",
}
TAGGING = ["texts.txt", "--decoder f1 texts.txt", "--whole-file texts.txt dev.conll texts.txt", ""]
TABLE = "texts.csv --text-column body"


def one_plain_step(processes):
    """Unlike Adam, SGD shows a gradient that is wrongly scaled."""
    settings = {"optim": "sgd", "max_steps": 1, "max_grad_norm": 0, "learning_rate": 1.0}
    settings |= {"use_cpu": True, "dataloader_pin_memory": False, "save_strategy": "no"}
    args = TrainingArguments("run", per_device_train_batch_size=48 // processes, **settings)
    # With a heavy penalty the frozen fit converges fully, so both runs start from the same head.
    return ner.train("train.conll", encoder="encoder", finetune=True, args=args, l2=30)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def launched(python, bert, tmp_path_factory):
    """The working folder of the two processes, and the lines that they printed."""
    folder = tmp_path_factory.mktemp("torchrun")
    path = Path(shutil.copytree(bert, folder / "encoder"), "config.json")
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    path.write_text(json.dumps(json.loads(path.read_text()) | no_dropout))
    ner.write(synthetic_examples(48), folder / "train.conll")
    ner.write(synthetic_examples(21, seed=1), folder / "dev.conll")
    texts = "".join(" ".join(e.words) + "\n" for e in synthetic_examples(11, seed=2))
    (folder / "texts.txt").write_text(texts)
    (folder / "texts.csv").write_text(f"body\n{texts}")
    (folder / "commands.py").write_text(COMMANDS)
    random_tagger(bert).save(folder / "tagger")
    commands = [f"train train.conll -o {name} {flags}" for name, flags in TRAINING.items()]
    commands += [f"tag tagger --json {flags}" for flags in TAGGING]
    commands += [f"tag tagger {TABLE} -o together.jsonl"]
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-port {free_port()}"
    torchrun += " --master-addr 127.0.0.1 commands.py"
    return folder, python(*torchrun.split(), *commands, cwd=folder, input=texts).splitlines()


@pytest.mark.parametrize("name", TRAINING)
def test_two_processes_train_the_model_of_one(launched, name, monkeypatch):
    monkeypatch.chdir(launched[0])
    assert main(f"train train.conll -o alone --quiet {TRAINING[name]}".split()) == 0
    together, alone = ner.load(name).model, ner.load("alone").model
    assert together.crf.transitions.abs().max() > 0.01
    assert_same_weights(together, alone, atol=2e-3 if name == "finetuned" else 1e-2)
    assert not Path(f"{name}.checkpoints").exists()


def test_two_processes_make_the_update_of_one(launched, monkeypatch):
    monkeypatch.chdir(launched[0])
    assert_same_weights(ner.load("stepped").model.cpu(), one_plain_step(1).model, atol=1e-5)


def test_two_processes_tag_in_the_order_of_the_input(launched, monkeypatch, capsys):
    def without_scores(lines):
        return [json.loads(line, parse_float=lambda _: None) for line in lines]

    monkeypatch.chdir(launched[0])
    for flags in TAGGING:
        assert main(f"tag tagger --json {flags or 'texts.txt'}".split()) == 0
    assert without_scores(launched[1]) == without_scores(capsys.readouterr().out.splitlines())
    assert len(launched[1]) == 3 * 11 + 3


def test_two_processes_tag_a_table_as_one_does(launched, monkeypatch):
    monkeypatch.chdir(launched[0])
    assert main(f"tag tagger {TABLE} -o alone.jsonl".split()) == 0
    together, alone = (
        [json.loads(line, parse_float=lambda _: 0) for line in Path(name).read_text().splitlines()]
        for name in ("together.jsonl", "alone.jsonl")
    )
    assert together == alone
    assert len(alone) == 11
