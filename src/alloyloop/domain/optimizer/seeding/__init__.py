"""The first batch, chosen before any result."""

from alloyloop.domain.optimizer.seeding import medoid_seeds
from alloyloop.domain.optimizer.seeding.default import default_seed
from alloyloop.domain.optimizer.seeding.request import Strategy

STRATEGIES: dict[str, Strategy] = {
    "auto": default_seed,
    "random": medoid_seeds.random_seed,
    "composition": medoid_seeds.composition_seed,
    "subsystem": medoid_seeds.subsystem_seed,
    "entropy": medoid_seeds.entropy_seed,
    "features": medoid_seeds.feature_seed,
}
