"""The publications that alloyloop's methods come from, and a numbered list of those cited."""

GAUSSIAN_PROCESSES = (
    "Rasmussen and Williams, Gaussian Processes for Machine Learning, MIT Press (2006)"
)
IMPROVEMENT = (
    "Jones, Schonlau and Welch, Efficient global optimization of expensive black-box functions, "
    "J. Glob. Optim. 13 (1998) 455, doi:10.1023/A:1008306431147"
)
HYPERVOLUME_IMPROVEMENT = (
    "Emmerich, Giannakoglou and Naujoks, Single- and multiobjective evolutionary optimization "
    "assisted by Gaussian random field metamodels, IEEE Trans. Evol. Comput. 10 (2006) 421, "
    "doi:10.1109/TEVC.2005.859463"
)
KRIGING_BELIEVER = (
    "Ginsbourger, Le Riche and Carraro, Kriging is well-suited to parallelize optimization, in "
    "Computational Intelligence in Expensive Optimization Problems, Springer (2010) 131, "
    "doi:10.1007/978-3-642-10701-6_6"
)
TREES = (
    "Geurts, Ernst and Wehenkel, Extremely randomized trees, Mach. Learn. 63 (2006) 3, "
    "doi:10.1007/s10994-006-6226-1"
)
WARPS = "Snelson, Rasmussen and Ghahramani, Warped Gaussian processes, NIPS 16 (2004)"
LINKS = (
    "Kennedy and O'Hagan, Predicting the output from a complex computer code when fast "
    "approximations are available, Biometrika 87 (2000) 1, doi:10.1093/biomet/87.1.1"
)
TEMPERING = (
    "Hollomon and Jaffe, Time-temperature relations in tempering steel, Trans. AIME 162 (1945) 223"
)
PARTIAL_DEPENDENCE = (
    "Friedman, Greedy function approximation: a gradient boosting machine, Ann. Stat. 29 (2001) "
    "1189, doi:10.1214/aos/1013203451"
)
INITIALIZATION = (
    "Hastings, Paramore, Butler and Arróyave, Leveraging domain knowledge for optimal "
    "initialization in Bayesian materials optimization (2025), doi:10.1039/d5dd00361j"
)
BIRDSHOT = (
    "Hastings et al., Accelerated multi-objective alloy discovery through efficient Bayesian "
    "methods: application to the FCC high entropy alloy space, Acta Mater. (2025) 121173"
)
ANCHOR_MIXTURE = (
    "Murakami, Miura, Endo and Minamoto, Sparse mixed linear modeling with anchor-based guidance "
    "for high-entropy alloy discovery, arXiv:2504.20354"
)
PHASE_LABELS = (
    "Borg et al., Sci. Data 7 (2020) 430, doi:10.1038/s41597-020-00768-9",
    "Pei, Yin, Hawk, Alman and Gao, npj Comput. Mater. 6 (2020) 50, doi:10.1038/s41524-020-0308-7",
)
ENERGIES = (
    "Chen et al., Nat. Commun. 14 (2023) 2856, doi:10.1038/s41467-023-38423-7",
    "The Materials Project, as compiled by Bartel et al., npj Comput. Mater. 6 (2020) 97",
)
TENSILE_TESTS = ("ISO 6892-1", "ASTM E8")
DESCRIPTORS = (
    "Takeuchi and Inoue, Mater. Trans. 46 (2005) 2817",
    "Guo and Liu, Prog. Nat. Sci. 21 (2011) 433",
)


class References:
    """A list of references, numbered in the order of their first citation."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def __call__(self, *sources: str) -> str:
        """Adds any new sources to the list, and returns their citation, like `[2, 3]`."""
        numbers = {self.numbers.setdefault(source, len(self.numbers) + 1) for source in sources}
        return f"[{', '.join(map(str, sorted(numbers)))}]"
