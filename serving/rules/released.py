"""Nothing that is still to be uploaded, unless the request names it."""

import numpy as np

from nextwatch.arrays.columns import Flags, Ints
from nextwatch.serving.rules.rule import Rule
from nextwatch.serving.sources.new_uploads import NewUploads


class Released(Rule):
    def admits(self, moments: Ints, rows: Ints) -> Flags:
        for source in self.sources:
            if isinstance(source, NewUploads) and self.filters.allow is None:
                return np.asarray(~source.unreleased[rows])
        return super().admits(moments, rows)
