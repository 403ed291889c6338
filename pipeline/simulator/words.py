"""The words of titles, channel names and searches. Every subject belongs to one topic."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from nextwatch.pipeline.simulator.arrays import Flags, Ints, earlier_copies

SUBJECTS_BY_TOPIC = {
    "cooking": ("sourdough", "curry", "pasta", "barbecue", "dumplings"),
    "music": ("guitar", "piano", "drums", "singing", "synthesizers"),
    "gaming": ("speedruns", "chess", "puzzles", "arcade", "roleplaying"),
    "fitness": ("yoga", "running", "weightlifting", "pilates", "swimming"),
    "science": ("astronomy", "chemistry", "genetics", "volcanoes", "fossils"),
    "travel": ("backpacking", "railways", "islands", "camping", "sailing"),
    "crafts": ("pottery", "knitting", "woodwork", "origami", "calligraphy"),
    "technology": ("robotics", "coding", "drones", "cameras", "keyboards"),
    "history": ("castles", "pyramids", "shipwrecks", "empires", "inventions"),
    "sport": ("football", "tennis", "climbing", "cycling", "skateboarding"),
    "gardening": ("tomatoes", "bonsai", "compost", "orchids", "beekeeping"),
    "comedy": ("sketches", "improv", "satire", "puppets", "slapstick"),
}
TOPICS = tuple(SUBJECTS_BY_TOPIC)
SUBJECTS = tuple(subject for subjects in SUBJECTS_BY_TOPIC.values() for subject in subjects)
TOPIC_OF_SUBJECT = np.repeat(np.arange(len(TOPICS)), list(map(len, SUBJECTS_BY_TOPIC.values())))

LANGUAGES = ("en", "es", "de", "ja")
LANGUAGE_SHARES = (0.55, 0.2, 0.13, 0.12)

FORMATS = (
    *("Basics", "Explained", "Diaries", "Mistakes", "Stories", "Masterclass", "Highlights"),
    *("Challenge", "Myths", "Notebook", "Questions", "Lessons", "Secrets", "Experiments"),
)
ANGLES = (
    *("", " for Beginners", " for Experts", " on a Budget", " at Home", " in Depth", " Revisited"),
    *(" with Friends", " from Scratch", " Step by Step", " for the Weekend", " Up Close"),
)
HOOKS = ("You Won't Believe It! ", "SHOCKING: ", "Gone Wrong! ", "Nobody Tells You This: ")
CHANNEL_STARTS = ("Copper", "Midnight", "Little", "Honest", "Curious", "Northern", "Sunny", "Quiet")
CHANNEL_ENDS = ("Corner", "Club", "Workshop", "Society", "Studio", "Journal", "Hour", "Shed")
QUERY_STARTS = ("", "best ", "new ", "easy ", "learn ", "all about ")
QUERY_ENDS = ("", " videos", " tips", " ideas", " explained", " for beginners")


def spell(words: tuple[str, ...], indices: Ints) -> pa.Array:
    return pa.array(words).take(indices)


def join(*parts: pa.Array | str) -> pa.Array:
    """Concatenates texts row by row. A null part makes the row null."""
    return pc.binary_join_element_wise(*parts, "")


def numbered(prefix: str, numbers: Ints, where: Flags | None = None) -> pa.Array:
    """Texts such as "v317", which are null outside `where`."""
    return join(prefix, pa.array(numbers, mask=None if where is None else ~where).cast(pa.string()))


def channel_names(rng: Generator, subjects: Ints) -> pa.Array:
    """Distinct names such as "Copper Sourdough Club"."""
    start, end = (_any(rng, words, len(subjects)) for words in (CHANNEL_STARTS, CHANNEL_ENDS))
    return _distinct(join(start, " ", _capitalised(subjects), " ", end), " ")


def titles(rng: Generator, subjects: Ints, clickbait: Flags) -> pa.Array:
    """Distinct titles such as "Sourdough Basics at Home"."""
    hook, form, angle = (_any(rng, words, len(subjects)) for words in (HOOKS, FORMATS, ANGLES))
    plain = join(_capitalised(subjects), " ", form, angle)
    return _distinct(join(pc.if_else(clickbait, hook, ""), plain), " No. ")


def queries(rng: Generator, subjects: Ints) -> pa.Array:
    """Searches such as "easy sourdough tips"."""
    start, end = (_any(rng, words, len(subjects)) for words in (QUERY_STARTS, QUERY_ENDS))
    return join(start, spell(SUBJECTS, subjects), end)


def _any(rng: Generator, words: tuple[str, ...], count: int) -> pa.Array:
    return spell(words, rng.integers(len(words), size=count))


def _capitalised(subjects: Ints) -> pa.Array:
    return pc.utf8_capitalize(spell(SUBJECTS, subjects))


def _distinct(names: pa.Array, separator: str) -> pa.Array:
    """Numbers the second and later copies of a name."""
    copies = earlier_copies(names.dictionary_encode().indices.to_numpy())
    return join(names, numbered(separator, copies + 1, copies > 0).fill_null(""))
