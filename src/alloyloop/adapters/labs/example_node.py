"""A MADSci node that answers from the simulated lab. Needs the `madsci` extra."""

import os
import sys
import tempfile
import time
import zlib
from typing import Any

import numpy as np
from madsci.common.types.node_types import RestNodeConfig
from madsci.node_module.helpers import action
from madsci.node_module.rest_node_module import RestNode

from alloyloop.domain.alloys.composition import Unit, from_weights, normalised
from alloyloop.domain.models.simulation import NOISE, PROPERTIES, true_phases, true_values
from alloyloop.domain.space.candidates import Candidates


class SimulatedNode(RestNode):
    """A MADSci node with one action, whose results are simulated."""

    seconds = 0.0
    """How long each action takes."""

    @action
    def make_sample(
        self,
        sample_id: str,
        composition: dict[str, float],
        unit: str = "at%",
        melt_id: str = "",
        new_melt: bool = True,
        treatment: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Simulate making and measuring an alloy, given in at% or wt%. No treatment changes it."""
        if melt_id:
            print(f"{'casting' if new_melt else 'cutting from'} {melt_id}", flush=True)
        print(f"making {sample_id}", flush=True)
        if treatment:
            print(f"treating {sample_id}: {treatment}", flush=True)
        time.sleep(self.seconds)
        convert = from_weights if Unit(unit) == Unit.WEIGHT else normalised
        alloy = Candidates.of_alloys([convert(composition)])
        rng = np.random.default_rng(zlib.crc32(sample_id.encode()))
        noisy = {
            name: true_values(name, alloy)[0] * rng.lognormal(sigma=NOISE) for name in PROPERTIES
        }
        results = {name: float(f"{value:.5g}") for name, value in noisy.items()}
        remarks = {"phase": true_phases(alloy)[0], "notes": "simulated"}
        if melt_id:
            remarks["melt_id"] = melt_id
        return results | remarks


def serve_node(port: int, seconds: float) -> None:
    """Runs the simulated node on 127.0.0.1 until it is stopped. Each action takes `seconds`."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # MADSci keeps its registry and logs in a .madsci folder here, or else in the home folder.
        os.chdir(scratch)
        os.mkdir(".madsci")  # noqa: PTH102
        del sys.argv[1:]  # MADSci reads its settings from the command line too.
        config = RestNodeConfig(
            node_url=f"http://127.0.0.1:{port}",
            node_name="alloyloop_simulated",
            enable_registry_resolution=False,
        )
        node = SimulatedNode(node_config=config)
        node.seconds = seconds
        node.start_node()
