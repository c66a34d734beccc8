"""One builder per corpus."""

from .ag_multi import AgMulti
from .base import Builder
from .newsgroups import Newsgroups
from .rcv1 import Rcv1
from .reuters import Reuters21578
from .table import Table
from .wos import WebOfScience
from .yelp import Yelp

BUILDERS: dict[str, type[Builder]] = {
    "reuters21578": Reuters21578,
    "20newsgroups": Newsgroups,
    "wos": WebOfScience,
    "yelp": Yelp,
    "rcv1": Rcv1,
    "ag-multi": AgMulti,
    "table": Table,
}
