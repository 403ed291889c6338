"""Shows lists to the simulated viewers. Unlike a log, they can react to any video."""

from copy import deepcopy

import numpy as np
from scipy.special import softmax

from nextwatch.pipeline.simulator.arrays import Floats, Ints
from nextwatch.pipeline.simulator.discovery import LEAVE_PAGE
from nextwatch.pipeline.simulator.viewers import Viewers


def seconds_earned(viewers: Viewers, users: Ints, pages: Ints) -> Floats:
    """What each user watches of their page [users, slots], averaged over what they might click."""
    leave = np.full(len(users), LEAVE_PAGE)
    chances = softmax(np.column_stack([viewers.temptation(users, pages), leave]), axis=1)[:, :-1]
    # Watching changes a viewer, so each choice is played to a copy.
    seconds = np.column_stack([deepcopy(viewers).watch(users, videos) for videos in pages.T])
    earned: Floats = np.sum(chances * seconds, axis=1)
    return earned
