"""One `datasets` builder per corpus."""

from .base import Builder
from .newsgroups import Newsgroups
from .reuters import Reuters21578

BUILDERS: dict[str, type[Builder]] = {
    "reuters21578": Reuters21578,
    "20newsgroups": Newsgroups,
}
