"""Whether a service's reply is about the sample that was asked for."""

import re
from collections.abc import Collection, Iterable, Sequence

from alloyloop.adapters.labs.remote import SAMPLE_ID, leaves
from alloyloop.adapters.labs.service_page import JsonObject, ReplyPage
from alloyloop.adapters.labs.service_settings import ServiceSettings
from alloyloop.adapters.tables.infer import USUAL_HEADERS
from alloyloop.adapters.tables.schema import Role
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.text import fold

LINEAGE_FIELDS = ("remake_of", "parent", "parent_id", "parent_sample_id")
"""Fields that name the sample which a remake repeats."""


def sample_ids(texts: Iterable[str]) -> set[str]:
    """The sample ids in some texts, without look-alikes that no campaign issues (WO-2027-0042)."""
    return {name for text in texts for name in SAMPLE_ID.findall(text) if id_parts(name)}


def names_sample(sample: str, mentioned: Collection[str]) -> bool:
    """Whether the id `sample` is in `mentioned`. Refuses if that holds only other ids."""
    if mentioned and sample not in mentioned:
        raise Refusal(f"the service's reply is about {min(mentioned)}")
    return sample in mentioned


def check_identity(
    pages: Sequence[ReplyPage], headers: str, sample: str, settings: ServiceSettings
) -> bool:
    """Whether a reply mentions the id `sample`. Refuses it if a part is about another sample.

    `headers` is the text of the reply's `Content-Disposition` header.
    """
    sent_as = [path for path, name in settings.submit.sources.items() if name == "sample_id"]
    id_fields = {fold(name) for name in (*USUAL_HEADERS[Role.ID], "name", *sent_as)}
    for page in pages:
        for envelope in page.envelopes:
            id_cells = {key: cell for key, cell in envelope.items() if fold(key) in id_fields}
            names_sample(sample, _whole_ids(id_cells, nested=False) - {sample})
        for replicate in page.replicates:
            if isinstance(replicate, dict):
                _check_replicate(replicate, sample, id_fields)
    bodies, wholes = [page.body for page in pages], [page.whole for page in pages]
    texts = [f"{path} {leaf}" for path, leaf in leaves(bodies, LINEAGE_FIELDS)]
    if sample in sample_ids(str(leaf) for _, leaf in leaves(wholes, LINEAGE_FIELDS)):
        return True
    return names_sample(sample, sample_ids([headers, *texts]))


def _check_replicate(part: JsonObject, sample: str, id_fields: set[str]) -> None:
    """Refuses a replicate's JSON object if it holds the id of another sample than `sample`.

    The id of a remake or of the original is allowed, but only beside the sample's own id, and not
    in one of the `id_fields`.
    """
    named = _whole_ids(part, nested=True)
    others = named - {sample}
    if sample in named:
        id_cells = {key: cell for key, cell in part.items() if fold(key) in id_fields}
        relatives = {name for name in others if _original(name) == _original(sample)}
        others -= relatives - _whole_ids(id_cells, nested=False)
    names_sample(sample, others)


def _whole_ids(part: JsonObject, nested: bool) -> set[str]:
    """The sample ids that are a whole key or a whole value in `part`.

    Nested objects are searched only with `nested`. Fields in `LINEAGE_FIELDS` are skipped.
    """
    scalars = [(path.split("."), leaf) for path, leaf in leaves(part, LINEAGE_FIELDS)]
    words = [
        str(word) for keys, leaf in scalars if nested or len(keys) == 1 for word in (*keys, leaf)
    ]
    return sample_ids(filter(SAMPLE_ID.fullmatch, words))


def _original(name: str) -> str:
    """A sample id without the suffixes of remakes: `LF-002-05` for `LF-002-05-R1`."""
    return re.sub(r"(-R\d+)+$", "", name)
