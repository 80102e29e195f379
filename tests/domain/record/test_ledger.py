"""The ledger in memory."""

import pytest

from alloyloop import Refusal
from alloyloop.domain.record.facts import IMPORTED, Confirmation, Measurement, Sample
from alloyloop.domain.record.ledger import Ledger


def test_a_refused_file_leaves_none_of_its_facts():
    ledger = Ledger()
    with pytest.raises(Refusal), ledger.all_or_nothing():
        ledger.add([Sample("S", IMPORTED, {"Al": 50, "Ni": 50}, {}, [])])
        ledger.add([Measurement(1, "S", "hardness", 5, "5"), Confirmation(1)])
        raise Refusal("a later row is wrong.")
    assert not (ledger.records or ledger.measurements or ledger.confirmations)
