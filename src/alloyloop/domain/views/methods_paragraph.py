"""The methods that one campaign has used, as a paragraph for a paper, with its references."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.kinetics import Kinetics
from alloyloop.domain.models.linked import Linked
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.record.facts import FROM_THE_CURVE, IMPORTED, Proposal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Goal
from alloyloop.domain.text import counted
from alloyloop.domain.views import citations
from alloyloop.domain.views.citations import References
from alloyloop.domain.views.insight_fields import Insights
from alloyloop.domain.views.patterns import INDEXED

_MEDOIDS = "by k-medoids clustering of the compositions"
_CHOICES: dict[str, tuple[str, tuple[str, ...]]] = {
    "seed: auto": (
        "as a space-filling design, stratified by k-medoids clustering and guided by any prior "
        "knowledge",
        (),
    ),
    "seed: random": ("at random", ()),
    "seed: composition": (_MEDOIDS, (citations.INITIALIZATION,)),
    "seed: subsystem": (f"{_MEDOIDS} and their subsystems", (citations.INITIALIZATION,)),
    "seed: entropy": (f"{_MEDOIDS} and their entropy classes", (citations.INITIALIZATION,)),
    "seed: features": (f"{_MEDOIDS} and chosen features", (citations.INITIALIZATION,)),
    "policy: auto": (
        "by Bayesian optimisation: each pick maximised the {gain}, weighted by the probability of "
        "meeting any phase requirement and limits, and was then treated as measured at its "
        "prediction (the kriging believer)",
        (citations.KRIGING_BELIEVER,),
    ),
    "policy: birdshot": (
        "by the BIRDSHOT method, as the medoids of the alloys that an ensemble of Gaussian "
        "processes nominated by their {gain}",
        (citations.BIRDSHOT, citations.INITIALIZATION),
    ),
    "policy: random": ("at random", ()),
}
"""For each recorded method of a proposal: how its samples were chosen, and the sources."""
_FILE_DETAILS = re.compile(r": .*")
"""The parts of a value's recorded method that hold for its own file alone."""
_MOST_METHODS = 4


def methods_paragraph(
    models: FittedModels,
    ledger: Ledger,
    insights: Insights,
    earlier: Iterable[Problem],
    version: str,
) -> str:
    """A methods section for a paper, with numbered references, as plain text.

    It names only what the campaign has used. `earlier` has the problems under which this `version`
    of alloyloop made earlier proposals.
    """
    cite, spec, problems = References(), models.spec, [*earlier, models.problem]
    sentences = [
        *_campaign(spec, ledger, version),
        *_choices(spec, ledger, cite),
        *_property_models(models, insights, cite),
        *_prior_knowledge(problems, cite),
        *_phase(models, problems, cite),
        *_measurements(spec, ledger, cite),
        *_other_versions(ledger.proposals, version),
    ]
    references = [f"[{number}] {source}" for source, number in cite.numbers.items()]
    lines = ["Methods", "", " ".join(sentences), *(["", "References", ""] if references else [])]
    return "\n".join([*lines, *references, ""])


def _campaign(spec: Spec, ledger: Ledger, version: str) -> Iterator[str]:
    """Sentences on what was searched, for which goals, and how many samples have results."""
    verbs = {Goal.MAXIMIZE: "maximise", Goal.MINIMIZE: "minimise"}
    titles: dict[str, list[str]] = defaultdict(list)
    for objective in (objective for objective in spec.objectives if objective.name != spec.margin):
        titles[verbs.get(objective.goal, "reach a target in")].append(objective.title)
    aims = [f"to {verb} {_joined(names)}" for verb, names in titles.items()]
    if spec.limits:
        aims.append(f"to keep {_joined(limit.title for limit in spec.limits)} within limits")
    searched = f"the {'–'.join(spec.space.elements)} system"
    if spec.space.pool:
        searched = f"a list of candidates in {searched}"
    if spec.space.alloy:
        searched = f"the treatments of a fixed composition in {searched}"
    varied = [
        variable.name for variable in spec.process if variable.name not in spec.fixed_treatment
    ]
    also = f", varying {_joined(varied)}," if varied else ""
    yield f"We used alloyloop {version} to search {searched}{also} in order {_joined(aims)}."
    made = [r for r in ledger.records.values() if r.has_results(spec)]
    imported = sum(record.sample.batch == IMPORTED for record in made)
    of_which = f", of which {imported:,} came from earlier data" if imported else ""
    yield f"The record has results for {counted(len(made), 'sample')}{of_which}."
    if spec.simulated:
        yield "The lab was simulated, so none of its results is a measurement."
    if spec.lab.kind == "table":
        yield "No sample was made: the results were looked up in a table."


def _choices(spec: Spec, ledger: Ledger, cite: References) -> Iterator[str]:
    """Sentences on how the samples of each batch, and those for further tests, were chosen."""
    batches: dict[str, list[int]] = defaultdict(list)
    for proposal in ledger.proposals:
        batches[proposal.method].append(proposal.batch)
    for method, numbers in batches.items():
        how, sources = _CHOICES.get(method, (f'by the method "{method}"', ()))
        if "{gain}" in how:
            how = how.replace("{gain}", _gain(spec, cite))
        cited = f" {cite(*sources)}" if sources else ""
        yield f"The samples of {_batches(numbers)} were chosen {how}{cited}."
    methods = [str(record.sample.reasons.get("method", "")) for record in ledger.asked]
    if by_hand := sum(method not in batches for method in methods):
        yield f"This leaves out {counted(by_hand, 'sample')} that the lab chose itself or repeated."
    cast = [cut for cut in ledger.melts.values() if any(r.has_results(spec) for r in cut)]
    if spec.melts and cast:
        yield f"Samples were cut as coupons from {counted(len(cast), 'melt')}."
    if tests := {order.test for order in ledger.orders if "acquisition" in order.reasons}:
        yield (
            f"Samples were selected for further tests ({_joined(sorted(tests))}) by their "
            f"{_gain(spec, cite)} over the tested alloys."
        )


def _gain(spec: Spec, cite: References) -> str:
    """The name of the acquisition function, with its citation."""
    if len(spec.objectives) == 1:
        return f"expected improvement {cite(citations.IMPROVEMENT)}"
    return f"expected hypervolume improvement {cite(citations.HYPERVOLUME_IMPROVEMENT)}"


def _property_models(models: FittedModels, insights: Insights, cite: References) -> Iterator[str]:
    """Sentences on the models of the measured properties."""
    spec, data = models.spec, models.data
    if not (names := [name for name in spec.measured if models.is_informed(name)]):
        return
    yield (
        f"For predictions, we modelled {_joined(spec.measured[n].bare_name for n in names)} with "
        f"an evidence-weighted average of Gaussian processes {cite(citations.GAUSSIAN_PROCESSES)}, "
        f"with a linear or logarithmic warp {cite(citations.WARPS)}, and with extremely randomised "
        f"trees {cite(citations.TREES)} where those predicted left-out values better. Intervals "
        "hold 90% of the probability."
    )
    readings = [data.results[name].readings for name in names]
    if any(reading.reach.any() for reading in readings):
        yield (
            "Results that are bounds or levels were treated as intervals, by expectation "
            f"propagation {cite(citations.GAUSSIAN_PROCESSES)}."
        )
    if data.melt_numbers is not None:
        yield "Samples from one melt shared a random offset."
    if any(reading.on_curves.any() for reading in readings) and Kinetics(data.made).count:
        yield (
            "The temperature and the time of each heat treatment also entered as a "
            f"Hollomon–Jaffe parameter {cite(citations.TEMPERING)}."
        )
    if linked := [
        spec.measured[n].bare_name for n in names if isinstance(models.models[n], Linked)
    ]:
        yield (
            f"An autoregressive model {cite(citations.LINKS)} linked {_joined(linked)} to other "
            "properties of the same sample."
        )
    if insights["effect_table"]:
        yield f"Effects are slopes of the partial dependence {cite(citations.PARTIAL_DEPENDENCE)}."


def _prior_knowledge(problems: list[Problem], cite: References) -> Iterator[str]:
    """Sentences on the laws, fitted models, estimates and tables that served as priors."""
    used = {
        (problem.spec.measured[name].bare_name, applied.title): applied.predictor
        for problem in problems
        for name, applied in problem.literature.items()
    }
    for (name, title), predictor in used.items():
        source = " ".join(predictor.facts()["source"].split())
        yield f'The prior estimate of {name} came from "{title}" {cite(source)}.'
    if estimated := {name: None for problem in problems for name in problem.spec.own_estimates}:
        yield f"The lab gave its own prior estimate of {_joined(estimated)}."
    if tables := {table.name: None for problem in problems for table in problem.earlier}:
        yield f"The results in {_joined(tables)} served as prior knowledge."


def _phase(models: FittedModels, problems: list[Problem], cite: References) -> Iterator[str]:
    """Sentences on the phase prior and on the campaign's own classifier."""
    priors = [problem.spec.feasibility for problem in problems if problem.prior]
    for name in dict.fromkeys(rules.prior for rules in priors if rules):
        if name.lower() != "literature":
            yield f"The prior probability of the wanted phase came from the lab's model {name}."
            continue
        yield (
            "The prior probability of the wanted phase came from alloyloop's phase model, which "
            f"combines an anchor-based mixture of linear models {cite(citations.ANCHOR_MIXTURE)} "
            f"with trees on computed driving forces {cite(*citations.ENERGIES)}. It was fitted on "
            f"published phase labels {cite(*citations.PHASE_LABELS)} and on model-labelled dilute "
            "and engineering alloys."
        )
    if models.classifier and models.classifier.summary()["labels"]:
        what = "of the wanted phase" if models.spec.feasibility else "that a sample can be made"
        yield (
            f"The probability {what} was learnt from the campaign's outcomes by a "
            f"Gaussian-process classifier {cite(citations.GAUSSIAN_PROCESSES)}, whose linear part "
            f"is an anchor-based mixture {cite(citations.ANCHOR_MIXTURE)} in descriptors such as "
            f"mixing enthalpy and size mismatch {cite(*citations.DESCRIPTORS)}."
        )


def _measurements(spec: Spec, ledger: Ledger, cite: References) -> Iterator[str]:
    """Sentences on how values were obtained from the instruments' own files.

    The standards for tensile tests are cited only if a value was derived from a curve.
    """
    tensile_tested = {file.sample for file in ledger.attached() if file.kind == "tensile curve"}
    follows_standards = False
    for name in (*spec.measured, "composition"):
        values = [m for r in ledger.records.values() for m in r.usable(name) if m.method]
        if not values:
            continue
        title = spec.measured[name].bare_name if name in spec.measured else name
        methods = [*dict.fromkeys(_FILE_DETAILS.sub("", value.method) for value in values)]
        if len(methods) > _MOST_METHODS:
            methods[_MOST_METHODS:] = ["and others, which the table of replicates gives"]
        count = counted(len(values), "value")
        yield f"Instruments' own files gave {count} of {title} ({'; '.join(methods)})."
        follows_standards |= any(
            m.sample in tensile_tested and FROM_THE_CURVE in m.method for m in values
        )
    phases = (label for record in ledger.records.values() for label in record.usable("phase"))
    if labels := sum(label.method.startswith(INDEXED) for label in phases):
        yield (
            f"For {counted(labels, 'phase label')}, the peaks of an X-ray pattern were fitted as "
            "pseudo-Voigt profiles, their positions were indexed against FCC, BCC and HCP, and a "
            "person accepted the result."
        )
    if follows_standards:
        yield (
            "Results from tensile curves were derived by the definitions of ISO 6892-1 and "
            f"ASTM E8 {cite(*citations.TENSILE_TESTS)}."
        )


def _other_versions(proposals: list[Proposal], version: str) -> Iterator[str]:
    """A sentence for each other version of alloyloop that proposed a batch."""
    batches: dict[str, list[int]] = defaultdict(list)
    for proposal in proposals:
        batches[proposal.versions.get("alloyloop", version)].append(proposal.batch)
    for other in (name for name in batches if name != version):
        yield (
            f"Version {other} proposed {_batches(batches[other])}, and its methods may differ "
            "from those described here."
        )


def _batches(numbers: Iterable[int]) -> str:
    """Batch numbers in words, like `batch 1`, `batches 2 to 5` or `batches 2 and 4`."""
    first, *others = ordered = sorted({*numbers})
    if not others:
        return f"batch {first}"
    is_a_run = len(others) > 1 and others[-1] - first == len(others)
    return f"batches {first} to {others[-1]}" if is_a_run else f"batches {_joined(ordered)}"


def _joined(items: Iterable[object]) -> str:
    """The items as a list in words, like `a, b and c`."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
