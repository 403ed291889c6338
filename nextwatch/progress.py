"""How a stage says how far it is. It is a log record, so a stage needs no terminal."""

import logging

LOGGER = logging.getLogger("nextwatch.progress")


def report_progress(*, advance: float, total: float, note: str = "") -> None:
    LOGGER.info("+%g of %g %s", advance, total, note)
