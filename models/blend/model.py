"""A linear path beside a few ReLU units. It is so small that NumPy runs it quickest."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pyarrow as pa

from nextwatch.arrays.columns import Floats, Ints
from nextwatch.arrays.ids import id_lots
from nextwatch.storage.files import read_text, replace_text

FOLDS = 3
"""Networks, each of which learns without one third of the users. Serving takes their mean."""
UNITS = 16
_FILE = "weights.json"
_FOLD_DRAW = 7


def folds_of(users: pa.Array) -> Ints:
    return (id_lots(users, _FOLD_DRAW) * FOLDS).astype(np.int64) % FOLDS


@dataclass(frozen=True)
class Blend:
    signals: list[str]
    linear: Floats
    """[signals, folds]"""
    hidden: Floats
    """[signals, folds * units]"""
    bias: Floats
    """[folds * units]"""
    output: Floats
    """[folds * units, folds], zero between one fold's units and the others."""
    low: Floats
    high: Floats
    """[signals], the range that it learned on."""
    beyond: Floats
    """[signals, folds], which stands for `linear` outside it. The units see nothing there."""
    clicked_share: float = 1
    """Of the watches that it learned from, those that were clicks on a logged impression."""

    def logits(self, signals: Floats, folds: Ints | None = None) -> Floats:
        """[moments, n] for `signals` [moments, n, signals].

        Given each moment's fold, only the network that has not seen its user is asked.
        """
        flat = signals.reshape(-1, len(self.signals))
        units = (within := flat.clip(self.low, self.high)) @ self.hidden
        units += self.bias
        logits = within @ (self.linear - self.beyond) + flat @ self.beyond
        logits += np.maximum(units, 0, out=units) @ self.output
        logits = logits.reshape(*signals.shape[:2], FOLDS)
        if folds is None:
            return np.asarray(logits @ np.full(FOLDS, 1 / FOLDS, np.float32))
        return np.asarray(logits[np.arange(len(logits)), :, folds])

    def write(self, folder: Path) -> None:
        plain = {own.name: np.asarray(getattr(self, own.name)).tolist() for own in fields(self)}
        replace_text(folder / _FILE, json.dumps(plain))

    @classmethod
    def read(cls, folder: Path) -> "Blend":
        plain = json.loads(read_text(folder / _FILE))
        signals, clicked_share = plain.pop("signals"), plain.pop("clicked_share")
        arrays = {name: np.array(own, np.float32) for name, own in plain.items()}
        return cls(signals, **arrays, clicked_share=clicked_share)
