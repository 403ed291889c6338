"""The networks, by name."""

from nextwatch.models.candidate.network import CandidateNetwork
from nextwatch.models.network import Network
from nextwatch.models.ranker.network import RankerNetwork

CANDIDATE, RANKER = CandidateNetwork(), RankerNetwork()
NETWORKS: dict[str, Network] = {network.name: network for network in (CANDIDATE, RANKER)}
