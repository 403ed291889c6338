"""What a list may hold, and in which order. Each rule is one file, and one name in this list."""

from nextwatch.serving.rules.offered import Offered
from nextwatch.serving.rules.released import Released
from nextwatch.serving.rules.requested import Requested
from nextwatch.serving.rules.rule import Rule
from nextwatch.serving.rules.unwatched import Unwatched

RULES: list[type[Rule]] = [Offered, Released, Unwatched, Requested]
