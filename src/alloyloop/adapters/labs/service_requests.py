"""The two requests about one sample, filled in from the spec."""

from dataclasses import dataclass
from typing import Any

from alloyloop.adapters.labs.echoes import Echoes
from alloyloop.adapters.labs.protocol import Specimen
from alloyloop.adapters.labs.remote import melt_fields, offered
from alloyloop.adapters.labs.service_settings import JOB, ServiceSettings
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec


@dataclass(frozen=True)
class Requests:
    spec: Spec
    settings: ServiceSettings
    sample: Sample
    job: str = ""
    is_confirmed: bool = True
    """False if the submission is in doubt, so that its job may be another sample's."""

    @property
    def values(self) -> dict[str, Any]:
        """The value of each placeholder but the job."""
        return offered(self.spec, self.sample) | {"test": getattr(self.sample, "test", "")}

    @property
    def key(self) -> str:
        """What tells this submission from every other one of the campaign."""
        return f"{self.sample.id} {getattr(self.sample, 'test', '')}".strip()

    def submission(self) -> tuple[str, dict[str, Any]]:
        """The path and the body that submit the sample."""
        values = self.values
        path, body = self.settings.submit.filled(values)
        return path, {name: values[name] for name in self._usual_body} if body is None else body

    def query(self) -> tuple[str, dict[str, Any] | None]:
        """The path and the body that ask for its result."""
        return self.settings.result.filled(self.values | {JOB: self.job})

    def echoes(self) -> Echoes:
        """A new check of replies against what was submitted."""
        submit = self.settings.submit
        usual = {name: name for name in self._usual_body}
        return Echoes(self.spec, self.sample, usual if submit.body is None else submit.sources)

    @property
    def _usual_body(self) -> list[str]:
        if isinstance(self.sample, Specimen):
            return ["sample_id", "melt_id", "test"] if self.spec.melts else ["sample_id", "test"]
        names = ["sample_id", *melt_fields(self.sample), "composition", "unit"]
        return [*names, "treatment"] if self.spec.process else names
