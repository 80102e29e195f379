"""The policies by name."""

from alloyloop.domain.optimizer.birdshot import birdshot_batch
from alloyloop.domain.optimizer.choice import Policy, random_picks
from alloyloop.domain.optimizer.kriging_believer import kriging_believer

POLICIES: dict[str, Policy] = {
    "auto": kriging_believer,
    "birdshot": birdshot_batch,
    "random": random_picks,
}
