"""The policies by name."""

from alloyloop.domain.optimizer.choice import Policy, random_picks
from alloyloop.domain.optimizer.greedy import greedy_batch

POLICIES: dict[str, Policy] = {
    "auto": greedy_batch,
    "random": random_picks,
}
