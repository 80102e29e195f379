"""The two requests about one sample, filled in from the spec."""

from dataclasses import dataclass
from typing import Any

from alloyloop.adapters.labs.echoes import Echoes
from alloyloop.adapters.labs.protocol import Specimen
from alloyloop.adapters.labs.remote import melt_fields, order_values
from alloyloop.adapters.labs.service_settings import JOB, ServiceSettings
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec


@dataclass(frozen=True)
class Requests:
    """Builds the requests that submit one sample and ask for its result."""

    spec: Spec
    settings: ServiceSettings
    sample: Sample
    job: str = ""
    """The service's own id for the submission, once it is known."""
    is_confirmed: bool = True
    """Whether the submission certainly arrived. If not, its job may be another sample's."""

    @property
    def values(self) -> dict[str, Any]:
        """The value of each placeholder except `{job}`, by name."""
        return order_values(self.spec, self.sample) | {"test": getattr(self.sample, "test", "")}

    @property
    def key(self) -> str:
        """The sample's id, followed by the test's name if any. It is unique to this submission."""
        return f"{self.sample.id} {getattr(self.sample, 'test', '')}".strip()

    def submission(self) -> tuple[str, dict[str, Any]]:
        """The path and the body that submit the sample."""
        values = self.values
        path, body = self.settings.submit.filled(values)
        if body is None:
            body = {name: values[name] for name in self._usual_body}
        return path, body

    def query(self) -> tuple[str, dict[str, Any] | None]:
        """The path and the body that ask for the sample's result."""
        return self.settings.result.filled(self.values | {JOB: self.job})

    def echoes(self) -> Echoes:
        """A new checker that compares replies with what was submitted."""
        submit = self.settings.submit
        usual = {name: name for name in self._usual_body}
        return Echoes(self.spec, self.sample, usual if submit.body is None else submit.sources)

    @property
    def _usual_body(self) -> list[str]:
        """The names of the values that are submitted if the spec gives no body."""
        if isinstance(self.sample, Specimen):
            return ["sample_id", "melt_id", "test"] if self.spec.melts else ["sample_id", "test"]
        names = ["sample_id", *melt_fields(self.sample), "composition", "unit"]
        return [*names, "treatment"] if self.spec.process else names
