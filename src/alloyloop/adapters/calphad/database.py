"""A TDB file: which elements it has assessed, and which phases they can form."""

import re
import warnings
from collections.abc import Collection, Iterable
from functools import cached_property

from pycalphad import Database
from pycalphad.core.utils import filter_phases, unpack_species
from pycalphad.variables import Species

from alloyloop.adapters.calphad.default_commands import DefaultCommands
from alloyloop.adapters.calphad.phase_names import (
    INTERSTITIALS,
    is_liquid,
    lattice_of,
    usual_names,
)
from alloyloop.adapters.calphad.statements import separate_lines
from alloyloop.domain.errors import Refusal, nearest

_GIBBS_ENERGIES = ("G", "L")


class ThermodynamicDatabase:
    """A parsed TDB file, without the suspended phases and gas.

    Elements are given and returned as symbols (`Ni`), and phases by the database's names.
    """

    def __init__(self, content: bytes, suspended: Iterable[str] = ()) -> None:
        text = _text(content)
        self.parsed = _parse(text)
        phases = self.parsed.phases
        self._defaults = DefaultCommands(text, phases.keys())
        self._suspended = {name.upper() for name in suspended}
        if unknown := self._suspended - phases.keys():
            name = min(unknown)
            raise Refusal(f'it has no phase "{name}" to suspend.{nearest(name, phases)}')
        for name, phase in phases.items():
            if phase.model_hints.get("ordered_phase") == name:
                self._share_interstitials(name, parent := phase.model_hints["disordered_phase"])
                if parent in self._suspended:
                    self._suspended.add(name)
            # An alloy is melted in a closed crucible or under argon, and does not boil away.
            if phase.model_hints.get("gas") or re.fullmatch(r"(.*[_\d])?GAS(_.*)?", name):
                self._suspended.add(name)

    @property
    def elements(self) -> set[str]:
        """Every element that the database lists, with or without parameters."""
        return {name.capitalize() for name in self.parsed.elements}

    def describes(self, element: str) -> bool:
        """Whether some phase has a Gibbs energy for the pure element."""
        return any(elements == {element} for _, elements in self._parameters)

    def has_assessed(self, a: str, b: str) -> bool:
        """Whether the liquid or a solid solution has a parameter for this pair alone."""
        return frozenset((a, b)) in self._solution_systems

    def phases(self, elements: Collection[str]) -> list[str]:
        """The names of the phases that the elements can form.

        Where an ordered phase has a disordered parent, only the ordered one is listed.
        """
        species = unpack_species(self.parsed, components(elements))
        entered = self.parsed.phases.keys() - self._suspended - self._defaults.rejected(elements)
        try:
            return list(filter_phases(self.parsed, species, entered))
        except ValueError as error:
            raise Refusal(f"{error}. Leave that phase out with --suspend.") from None

    def rejected(self, elements: Collection[str]) -> set[str]:
        """The phases that these elements could form, but that the TDB file's commands reject."""
        species = unpack_species(self.parsed, components(elements))
        return {
            name
            for name in self._defaults.rejected(elements) - self._suspended
            if all(species & sublattice for sublattice in self.parsed.phases[name].constituents)
        }

    def model_name(self, phase: str) -> str:
        """ "LIQUID" if the database marks this phase as a liquid, and otherwise `phase` itself."""
        hints = self.parsed.phases[phase].model_hints
        return "LIQUID" if hints.get("liquid") or hints.get("ionic_liquid_2SL") else phase

    def usual_names(self, elements: Collection[str]) -> set[str]:
        """The usual names, like FCC or L12, of the phases that the elements can form."""
        names: set[str] = set()
        for name in self.phases(elements):
            names.update(usual_names(self.model_name(name), self.metal_sublattices(name)))
        return names

    def metal_sublattices(self, phase: str) -> int:
        """The number of a phase's sublattices that can hold a metal."""
        sublattices = self.parsed.phases[phase].constituents
        return sum(
            not {species.name for species in sublattice} <= INTERSTITIALS
            for sublattice in sublattices
        )

    @cached_property
    def _parameters(self) -> set[tuple[str, frozenset[str]]]:
        """The phase and the elements of each Gibbs energy parameter."""
        return {
            (parameter["phase_name"], _elements_in(parameter["constituent_array"]))
            for parameter in self.parsed.search(
                lambda parameter: parameter["parameter_type"] in _GIBBS_ENERGIES
            )
        }

    @cached_property
    def _solution_systems(self) -> set[frozenset[str]]:
        """The sets of elements with a parameter in the liquid or a disordered solid solution."""
        # Ordered phases are left out: their end members are often filled in with estimates.
        solutions = {
            name
            for name in self.parsed.phases
            if is_liquid(self.model_name(name))
            or (lattice_of(name) and self.metal_sublattices(name) == 1)
        }
        return {elements for phase, elements in self._parameters if phase in solutions}

    def _share_interstitials(self, ordered: str, disordered: str) -> None:
        """Gives an ordered phase the interstitial species of its parent, if it has fewer.

        MatCalc's B2 lists only vacancies where its BCC parent takes C, N and B, and pycalphad
        refuses that. With the parent's list, they dissolve in both and add no ordering energy.
        """
        phase, parent = self.parsed.phases[ordered], self.parsed.phases[disordered]
        if len(parent.constituents) == 2 and phase.constituents[-1] < parent.constituents[1]:
            phase.constituents = (*phase.constituents[:-1], parent.constituents[1])


def components(elements: Collection[str]) -> list[str]:
    """The elements as pycalphad's components: sorted, in upper case, and followed by "VA"."""
    return [*sorted(name.upper() for name in elements), "VA"]


def _elements_in(sublattices: Iterable[Iterable[Species]]) -> frozenset[str]:
    """The symbols of the elements on these sublattices, without vacancies and wildcards."""
    names = {
        name
        for sublattice in sublattices
        for species in sublattice
        for name in species.constituents
    }
    return frozenset(name.capitalize() for name in names - {"VA", "*"})


def _text(content: bytes) -> str:
    """The text of a TDB file, without a byte order mark and with Unix line ends."""
    # Only comments and references leave ASCII, and Latin-1 reads any byte.
    text = content.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    return re.sub(r"\r\n?", "\n", text)


def _parse(text: str) -> Database:
    """The text as a pycalphad database. Refuses text that is not a TDB file."""
    numbers, lines = zip(*separate_lines(text), strict=True)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = Database.from_string("\n".join(lines), fmt="tdb")
    except Exception as error:  # The parser lets errors of many kinds through.
        line = f", line {numbers[error.lineno - 1]}" if hasattr(error, "lineno") else ""
        cause = str(error).partition("\n")[0][:200]
        raise Refusal(
            f"pycalphad cannot read it as a TDB file{line}: {cause} It needs plain text in "
            "Thermo-Calc's syntax, so not an encrypted database or one with MatCalc's commands."
        ) from None
    if not parsed.phases:
        raise Refusal("it defines no phase, so it is not a TDB file.")
    return parsed
