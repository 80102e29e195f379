"""alloyloop runs an alloy-discovery campaign: it proposes alloys, and learns from their results.

Start from `Campaign`, which has a method for each command. Every public name is imported from
`alloyloop` itself.

```python
from alloyloop import Campaign

campaign = Campaign.create("light-fcc", ["Al", "Co", "Ni"], maximize=["hardness"])
tick = campaign.step()  # .done and .refused are lists of messages
campaign.import_file("tuesday.csv")
campaign.correct("LF-001-02", {"hardness": 4.7}, reason="typo")
print(campaign.status()["best"])
```

- Input that is not accepted raises `Refusal`.
- A call that records a decision returns a `Message`, which is a string with attributes.
- `Status`, `Insights` and the other results are `TypedDict`s. They are plain dicts, with the keys
  that `--json` prints.
- `predict_phases`, `fit_phase_model`, `list_knowledge` and `find_knowledge` need no campaign.
- `serve` and `serve_example_node` do what the commands `serve` and `example-node` do.
- `number`, `interval`, `counted`, `listed`, `caveated`, `shell_word` and `spec_path` write values
  as the commands do.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from alloyloop.adapters.paths import spec_path
from alloyloop.advice import Command, Place, Remedy, shell_word
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import caveated, counted, listed, number
from alloyloop.domain.views.intervals import interval

if TYPE_CHECKING:
    from alloyloop.adapters.drafting.report import DraftColumn, DraftReport
    from alloyloop.adapters.tables.preview import Preview, PreviewColumn, PreviewRow
    from alloyloop.campaign import Campaign
    from alloyloop.domain.numerics.scores import ClassificationScores, RegressionScores
    from alloyloop.domain.qualification.fields import (
        ConfirmationHeat,
        Deviations,
        ExpectedProperty,
        NearbySample,
        Qualification,
    )
    from alloyloop.domain.qualification.tables import data_sheet_tables
    from alloyloop.domain.record.states import CampaignState, EventKind, SampleStatus, Stage
    from alloyloop.domain.record.summaries import (
        ClassifierSummary,
        Comparison,
        CouponValue,
        Curve,
        Effect,
        Interval,
        MeltCurves,
        MeltLine,
        Prospect,
        Scatter,
        WbicChain,
    )
    from alloyloop.domain.views.audit_fields import (
        AttachedFile,
        Event,
        EventHeading,
        Explanation,
        MeasuredValue,
        Verification,
    )
    from alloyloop.domain.views.calphad_fields import CalphadRun
    from alloyloop.domain.views.insight_fields import (
        Answers,
        HeldOutValue,
        Insights,
        Leader,
        PropertyInsight,
        RouteFront,
    )
    from alloyloop.domain.views.knowledge import find_knowledge, list_knowledge
    from alloyloop.domain.views.knowledge_fields import KnowledgeEntry, KnowledgeHeading
    from alloyloop.domain.views.message import Message, SampleMessage
    from alloyloop.domain.views.pattern_fields import (
        FittedLattice,
        IndexedPattern,
        PatternPeak,
        PhaseSuggestion,
        PhaseSuggestions,
    )
    from alloyloop.domain.views.patterns import pattern_in_words
    from alloyloop.domain.views.prediction_fields import PhaseAnswer, Prediction
    from alloyloop.domain.views.status_fields import (
        AwaitedSample,
        BestAlloy,
        EarlierSummary,
        HypervolumeStep,
        ImplausibleValue,
        IncumbentSummary,
        IntervalCoverage,
        LiteratureStart,
        PhaseForecasts,
        PromisingSample,
        Relative,
        SampleTest,
        StatedLimit,
        StatedObjective,
        Status,
        StockedMelt,
    )
    from alloyloop.domain.views.study_fields import (
        Backtest,
        BacktestArm,
        BacktestRun,
        DescriptorSubset,
        Distribution,
        LabelConflict,
        PhaseFit,
        SeedComparison,
    )
    from alloyloop.flows.loop.tick import TickReport
    from alloyloop.phase_model import fit_phase_model, predict_phases
    from alloyloop.serving import serve, serve_example_node

__all__ = [
    "Answers",
    "AttachedFile",
    "AwaitedSample",
    "Backtest",
    "BacktestArm",
    "BacktestRun",
    "BestAlloy",
    "CalphadRun",
    "Campaign",
    "CampaignState",
    "ClassificationScores",
    "ClassifierSummary",
    "Command",
    "Comparison",
    "ConfirmationHeat",
    "CouponValue",
    "Curve",
    "DescriptorSubset",
    "Deviations",
    "Distribution",
    "DraftColumn",
    "DraftReport",
    "EarlierSummary",
    "Effect",
    "Event",
    "EventHeading",
    "EventKind",
    "ExpectedProperty",
    "Explanation",
    "FittedLattice",
    "HeldOutValue",
    "HypervolumeStep",
    "ImplausibleValue",
    "IncumbentSummary",
    "IndexedPattern",
    "Insights",
    "Interval",
    "IntervalCoverage",
    "KnowledgeEntry",
    "KnowledgeHeading",
    "LabelConflict",
    "Leader",
    "LiteratureStart",
    "MeasuredValue",
    "MeltCurves",
    "MeltLine",
    "Message",
    "NearbySample",
    "PatternPeak",
    "PhaseAnswer",
    "PhaseFit",
    "PhaseForecasts",
    "PhaseSuggestion",
    "PhaseSuggestions",
    "Place",
    "Prediction",
    "Preview",
    "PreviewColumn",
    "PreviewRow",
    "PromisingSample",
    "PropertyInsight",
    "Prospect",
    "Qualification",
    "Refusal",
    "RegressionScores",
    "Relative",
    "Remedy",
    "RouteFront",
    "SampleMessage",
    "SampleStatus",
    "SampleTest",
    "Scatter",
    "SeedComparison",
    "Stage",
    "StatedLimit",
    "StatedObjective",
    "Status",
    "StockedMelt",
    "TickReport",
    "Verification",
    "WbicChain",
    "caveated",
    "counted",
    "data_sheet_tables",
    "find_knowledge",
    "fit_phase_model",
    "interval",
    "list_knowledge",
    "listed",
    "number",
    "pattern_in_words",
    "predict_phases",
    "serve",
    "serve_example_node",
    "shell_word",
    "spec_path",
]

_MODULES = (
    "domain.record.states",
    "domain.views.message",
    "domain.record.summaries",
    "domain.views.status_fields",
    "domain.views.audit_fields",
    "domain.views.insight_fields",
    "domain.views.prediction_fields",
    "domain.views.pattern_fields",
    "domain.views.study_fields",
    "domain.views.calphad_fields",
    "domain.views.knowledge_fields",
    "domain.qualification.fields",
    "domain.qualification.tables",
    "domain.views.knowledge",
    "domain.views.patterns",
    "adapters.tables.preview",
    "campaign",
    "adapters.drafting.report",
    "serving",
    "phase_model",
)
"""The modules that have the other public names, in order of what they cost to import.

They are imported on first use, so that `alloyloop --help` loads no numerics.
"""

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.

    def __getattr__(name: str) -> object:
        for path in _MODULES if name in __all__ else ():
            if hasattr(module := import_module(f"{__name__}.{path}"), name):
                return getattr(module, name)
        raise AttributeError(f"module 'alloyloop' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
