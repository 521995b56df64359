"""Finding where an interrupted fine-tuning run stopped."""

import hashlib
import json
from pathlib import Path
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..data.atomic import write_text

_BOOKMARK = "unfinished-run.json"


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
