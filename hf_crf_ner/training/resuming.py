"""Where fine-tuning keeps its checkpoints, and finding where an interrupted run stopped."""

import hashlib
import json
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..core.errors import NerError
from ..core.folders import writing
from ..data.atomic import write_text
from .distributed import Team
from .options import Options

_BOOKMARK = "unfinished-run.json"


@contextmanager
def checkpoint_folder(options: Options, team: Team) -> Iterator[Path]:
    """Where Trainer saves: one folder, which the leading process makes and all can read."""
    with ExitStack() as stack:
        folder = team.from_leader(stack.enter_context(_folder(options)) if team.leads else Path())
        if options.args is None and not all(team.from_all(folder.is_dir())):
            raise NerError(
                f"Some machines cannot see {str(folder)!r}; set `checkpoint_dir` to a folder that "
                "they all share."
            )
        yield folder
        team.from_all(None)  # Others may still be loading the best checkpoint.


@contextmanager
def _folder(options: Options) -> Iterator[Path]:
    """Unless it is the caller's `output_dir`, success cleans it up."""
    given = options.checkpoint_dir if options.args is None else options.args.output_dir
    if given is None:
        with tempfile.TemporaryDirectory(prefix="hf-crf-ner-") as scratch:
            yield Path(scratch)
        return
    folder = Path(given).resolve()
    with writing(given):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    if options.args is not None:
        yield folder
        return
    # Trainer prunes old checkpoints, so it gets a folder that holds nobody else's.
    own = folder / "hf-crf-ner-run"
    own.mkdir(exist_ok=True)
    yield own
    shutil.rmtree(own)
    with suppress(OSError):
        folder.rmdir()


def fingerprint(model: torch.nn.Module) -> int:
    """Of the starting weights, which change with the files of an encoder or of vectors."""
    digest = 0
    for tensor in model.state_dict().values():
        digest = zlib.crc32(tensor.cpu().flatten().view(torch.uint8).numpy().data, digest)
    return digest


class Bookmark(TrainerCallback):
    """Notes a run's last whole checkpoint, so that no half-written or foreign one is resumed."""

    def __init__(self, folder: Path, run: Any) -> None:
        """`run` is all that decides the result, as JSON."""
        self._folder, self._file = folder, folder / _BOOKMARK
        self._digest = hashlib.sha256(json.dumps(run, default=str).encode()).hexdigest()

    def exists(self) -> bool:
        return self._file.exists()

    def checkpoint(self) -> Path | None:
        """Where this same run stopped, if it did."""
        try:
            noted = json.loads(self._file.read_bytes())
        except (OSError, ValueError):
            return None
        path = self._folder / str(noted.get("checkpoint"))
        return path if noted.get("run") == self._digest and path.is_dir() else None

    def remove(self) -> None:
        self._file.unlink(missing_ok=True)

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if args.should_save:
            noted = {"run": self._digest, "checkpoint": f"checkpoint-{state.global_step}"}
            write_text(str(self._file), json.dumps(noted))
