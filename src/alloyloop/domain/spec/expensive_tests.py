"""[[tests]]: measurements that are too expensive for every sample."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue

from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.lab import LabSpec
from alloyloop.domain.spec.sections import Count, Name, SpecSection, validated

_SHARED_SETTINGS = ("url", "token_env", "token_header", "timeout")


def _text_as_list(value: Any) -> Any:
    """A text wrapped in a list of one; any other value unchanged."""
    return [value] if isinstance(value, str) else value


class ExpensiveTest(SpecSection):
    """A test that is too expensive for every sample, so that the campaign chooses which get it.

    Whatever no test names is measured on every sample, and is called the screening. At least one
    property, or the phase, must belong to the screening. [Expensive
    tests](../how-to/expensive-tests.md) shows a campaign.

    ```toml
    [[tests]]
    name = "compression"
    measures = ["hot_strength"]
    per_batch = 2
    ```
    """

    name: Annotated[str, Field(pattern=r"^\w[\w -]{0,59}$")]
    """The test's name, which is part of its sheets' file names.

    It may have up to 60 letters, digits, spaces, `-` and `_`.
    """
    measures: Annotated[tuple[Name, ...], BeforeValidator(_text_as_list)] = Field(min_length=1)
    """The names of the objectives, limits or `[[properties]]` that the test measures.

    A property belongs to one test at most.
    """
    per_batch: Annotated[Count, Field(le=500)]
    """The number of tests that are ordered in each round. Your own orders come on top."""
    lab: dict[str, JsonValue] | None = None
    """The keys of `[lab]` for an instrument that runs the test, like `{ action = "compress" }`.

    Without this key, the test goes out as a sheet. The table inherits only `kind`, `url`,
    `token_env`, `token_header` and `timeout` from `[lab]`.
    """
    delay: Annotated[int, Field(strict=True, ge=0)] = 0
    """The number of rounds by which a backtest, a simulated lab or a table lab delays results."""

    def lab_beside(self, main: LabSpec) -> LabSpec:
        """The settings of the lab that runs this test, in a campaign whose [lab] is `main`.

        A simulated or table lab runs the test itself. Any other lab inherits only the kind, folders
        and connection settings of `main`, so that it can never make a sample.
        """
        if main.is_virtual:
            return main
        folders = {"inbox": main.inbox, "outbox": main.outbox}
        if self.lab is None:
            return validated(LabSpec, folders)
        settings = (main.model_extra or {}) if self.lab.get("kind", main.kind) == main.kind else {}
        shared = {key: value for key, value in settings.items() if key in _SHARED_SETTINGS}
        lab = validated(LabSpec, {"kind": main.kind} | shared | self.lab | folders, "lab")
        if not lab.is_instrument:
            raise Refusal("lab needs the kind and url of an instrument. Leave it out for a sheet.")
        test_settings = lab.model_extra or {}
        if test_settings.keys() <= {*_SHARED_SETTINGS} or test_settings.items() <= settings.items():
            raise Refusal('lab must say how the test is run, like lab = { action = "tension" }.')
        return lab
