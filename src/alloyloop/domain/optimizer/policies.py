"""The policies by name."""

from alloyloop.domain.optimizer.birdshot import birdshot_batch
from alloyloop.domain.optimizer.choice import Policy, random_picks
from alloyloop.domain.optimizer.greedy import greedy_batch

POLICIES: dict[str, Policy] = {
    "auto": greedy_batch,
    "birdshot": birdshot_batch,
    "random": random_picks,
}
