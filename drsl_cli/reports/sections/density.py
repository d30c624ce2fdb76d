"""The densities' table: the log-likelihood of each method in each test, with its Average and #Wins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from drsl_cli.reports import published
from drsl_cli.reports.sections import summary
from drsl_cli.reports.sections.estimates import Estimate
from drsl_cli.reports.sections.experiments import (
    MODEL_NAMES,
    WHOLE_JOB,
    Case,
    Experiment,
    Figures,
    by_dataset,
    in_order,
    methods_of,
    metrics_of,
    unique,
)
from drsl_cli.reports.sections.rivals import cautions, sharing_a_table
from drsl_cli.reports.sections.summary import GAIN
from drsl_cli.reports.sections.sweep_rows import (
    Line,
    Scores,
    is_constant,
    new_table,
    sweep_rows,
    verdict,
    with_paper_once,
)
from drsl_cli.reports.sections.sweeps import VALIDATION, Sweep
from drsl_cli.reports.tables import PAPER, Entry, Row, Table, best_of, case_heading, is_best, plus_minus
from drsl_cli.results import OK

METHODS = ("DRSL", "MLE", "DRSL+guard", "MLE+guard", "MLE+floor")
METRICS = (
    *("original", "gaussian", "jitter", "flip", "worst_nb", "average_nb", "worst_case"),
    *("drift", "heavy_tails", "subpopulation"),
)

_NATS, _COUNT = ".2f", ".0f"
_HOW_TO_READ = (
    "DRSL aims to give up a little against maximum likelihood (MLE) on the original test rows, and to gain "
    "where they are corrupted or, in worst_case, reweighted against the model."
)
_UNEQUAL_SEEDS = (
    "Unequal seeds: another seed has other test rows, so the means do not compare directly. "
    "Picks and paired tests use only the seeds in common."
)


def density_tables(sweeps: Sequence[Sweep]) -> list[Table]:
    tables = []
    for members in sharing_a_table(sweeps):
        tables.append(_DensityTable(members).build())
        tables[-1].notes += cautions(members, sweeps)
    return tables


class _DensityTable:
    def __init__(self, sweeps: Sequence[Sweep]) -> None:
        self.sweeps = sweeps
        self.cases = {case: experiment for sweep in sweeps for case, experiment in sweep.cases.items()}
        self.experiments = [experiment for sweep in sweeps for experiment in sweep.experiments]
        metrics = metrics_of(self.cases, METRICS)
        tests = [metric for metric in metrics if metric not in VALIDATION]
        validation = [metric for metric in VALIDATION if metric in metrics]
        # A setting is chosen by the validation scores before its test scores are read.
        has_choice = any(sweep.choices for sweep in sweeps)
        self.table = new_table(
            sweeps, "log-likelihood", validation + tests if has_choice else tests + validation
        )
        self.papers_models = unique(model for own in self.experiments for model in published.models_for(own))
        is_published = any(map(published.nearest_cases, self.experiments))
        self.names_models = len(sweeps) > 1 or (is_published and len(self.papers_models) > 1)

    def build(self) -> Table:
        table = self.table
        if table.columns:
            has_one_seed = any(len(case.runs) == 1 for case in self.cases)
            spread = "; ± is the standard deviation over rows" * has_one_seed
            table.notes.append(f"Nats per held-out row, higher is better{spread}.")
        if "worst_case" in table.columns and {"DRSL", "MLE"} <= set(methods_of(self.cases, METHODS)):
            table.notes.append(_HOW_TO_READ)
        if not all(sweep.has_one_test_radius for sweep in self.sweeps):
            table.notes.append(
                "Each of these runs took its worst cases at its own delta, so they do not compare."
            )
        for cases in by_dataset(self.cases):
            self._add_dataset(cases)
        for cases_of in summary.common_datasets(self.experiments):
            self._add_summary(cases_of)
        if any(row.label.startswith(PAPER) and row.is_comparison for row in table.rows):
            sources = " and ".join(published.DENSITY_TABLES[model] for model in sorted(self.papers_models))
            table.notes.append(f"Paper: {sources} of {published.DENSITY_PAPER}.")
        return table

    def _add_dataset(self, all_cases: Sequence[Case]) -> None:
        """A note that all the figures share, such as the VAE's epochs, stands in the heading."""
        cases = {self.cases[case]: case for case in all_cases if WHOLE_JOB not in case.estimates}
        shared = _shared_notes([estimate for case in cases.values() for estimate in case.figures.values()])
        scores = {}
        for experiment, case in cases.items():
            ours = {key: estimate.without_notes(shared) for key, estimate in case.estimates.items()}
            if len(case.runs) > 1 and (gains := summary.gains(case.figures)):
                ours |= gains
                self.table.notes.append(
                    f"Where {GAIN} is smaller than its [±], these seeds do not settle who leads."
                )
            scores[experiment] = Scores.of(experiment, case)._replace(ours=ours)
        if len({frozenset(run.seed for run in case.runs) for case in cases.values()}) > 1:
            shared.append("unequal seeds")
            self.table.notes.append(_UNEQUAL_SEEDS)
        if cases:
            heading = case_heading(list(cases.values()), shared)
            self._add_part(
                heading, scores, self._published_rows({own: [case] for own, case in cases.items()})
            )
        for sweep in self.sweeps:
            for case in (case for case in all_cases if case in sweep.cases and WHOLE_JOB in case.estimates):
                name = f"{self._name(self.cases[case], '')} {sweep.values_of(self.cases[case])}".strip()
                self.table.add_absence(
                    f"{case.label}, {name}" if name else case.label, case.estimates[WHOLE_JOB]
                )

    def _add_summary(self, cases_of: summary.CasesOf) -> None:
        summaries, cases = summary.summaries(cases_of), next(iter(cases_of.values()))
        averages, wins = {}, {}
        for experiment, (ours, paper) in summaries.items():
            # With several experiments, the departures decide which of them stands over the paper's row.
            departures = _departures(experiment, cases_of[experiment]) if len(cases_of) > 1 else []
            averages[experiment] = Scores(ours.averages, paper.averages, departures)
            wins[experiment] = Scores(ours.wins, paper.wins, departures)
        self._add_part(f"Average of {len(cases)} datasets", averages, self._published_rows(cases_of))
        self._add_part("#Wins", wins, [], _COUNT)
        over = ", ".join(case.label for case in cases)
        over += ", for the paper too" * any(scores.paper for scores in averages.values())
        self.table.notes.append(
            f"Average and #Wins are over {over}, and skip a test that lacks a figure. "
            f"A win is a lead of {summary.WIN_MARGIN} over MLE or, for MLE, over DRSL."
            if any(scores.ours for scores in wins.values())
            else f"The average is over {over}, and skips a test that lacks a figure."
        )

    def _add_part(
        self,
        heading: str,
        scores: Mapping[Experiment, Scores],
        published_rows: Sequence[Row],
        spec: str = _NATS,
    ) -> None:
        """One section for the models that are not swept, and one for each method of a model that is."""
        plain = [
            sweep.experiments[0] for sweep in self.sweeps if not sweep.keys and sweep.experiments[0] in scores
        ]
        bests = self._bests([(scores[own].ours, method) for own in plain for method in _methods(scores[own])])
        rows = [
            row
            for own in plain
            for method in _methods(scores[own])
            for row in self._line(self._name(own, method), method, scores[own], bests, spec).rows
        ]
        departures = [
            " ".join([*scores[own].departures, *[f"({own.name})"] * self.names_models])
            for own in plain
            if scores[own].departures
        ]
        self.table.add_section(heading, [*rows, *published_rows], departures)
        for sweep in (sweep for sweep in self.sweeps if sweep.keys):
            shown = with_paper_once({own: each for own, each in scores.items() if own in sweep.experiments})
            for method in _methods(*shown.values()):
                having = [own for own in sweep.experiments if own in shown and method in _methods(shown[own])]
                self._add_swept(heading, sweep, method, {own: shown[own] for own in having}, spec)

    def _add_swept(
        self, heading: str, sweep: Sweep, method: str, scores: Mapping[Experiment, Scores], spec: str
    ) -> None:
        comparison = sweep.compare({own: each.ours for own, each in scores.items()}, method)
        lines = {}
        for own, each in scores.items():
            rivals = [other for other in scores if other.conditions == own.conditions]
            bests = self._bests([(scores[other].ours, method) for other in rivals])
            lines[own] = self._line("", method, each, bests, spec)
        is_tested = method != GAIN and spec != _COUNT and not is_constant(lines)
        picks = verdict(self.table, sweep, comparison) if is_tested else ""
        rows = sweep_rows(self.table, sweep, lines, comparison if is_tested else None, with_p_values=True)
        departures = [setting for each in scores.values() for setting in each.departures]
        self.table.add_section(
            f"{heading}, {self._name(sweep.experiments[0], method)}", rows, departures, picks
        )

    def _name(self, experiment: Experiment, method: str) -> str:
        return f"{experiment.name} {method}" if self.names_models and method != experiment.name else method

    def _bests(self, rivals: Sequence[tuple[Figures, str]]) -> list[float | None]:
        return [
            best_of(figures.get((method, metric)) for figures, method in rivals if method != GAIN)
            for metric in self.table.columns
        ]

    def _entry(self, estimate: Estimate | None, spec: str, best: bool = False) -> Entry:
        return self.table.entry(
            estimate, spec, plus_minus(estimate.std if estimate else None, ".1f"), best=best
        )

    def _line(
        self, label: str, method: str, scores: Scores, bests: Sequence[float | None], spec: str
    ) -> Line:
        """Notes that a whole row shares, such as the radius that delta=auto picked, mark its label."""
        ours, paper = ([own.get((method, metric)) for metric in self.table.columns] for own in scores[:2])
        if shared := _shared_notes([estimate for estimate in ours if estimate and estimate.status == OK]):
            label = f"{label} ({self.table.footnote('; '.join(shared))})".strip()
        entries = [
            self._entry(own and own.without_notes(shared), spec, method != GAIN and is_best(own, best))
            for own, best in zip(ours, bests, strict=True)
        ]
        return Line(ours, [Row(label, entries), *self.table.comparison(ours, paper, spec)])

    def _published_rows(self, cases_of: summary.CasesOf) -> list[Row]:
        """Beside a model that is in neither paper, the papers' models that were not run here."""
        rows = []
        for model in published.DENSITY_TABLES:
            rivals = [own for own in cases_of if model in published.models_for(own)]
            if not rivals or any(own.model == model for own in rivals):
                continue
            unlike = {own: _departures(own, cases_of[own], model) for own in rivals}
            nearest = min(unlike, key=lambda own: len(unlike[own]))
            name, settings = MODEL_NAMES[model], " ".join(unlike[nearest])
            note = f"Not the same tests: unlike the paper's {name}, ours have {settings}."
            notes = (note,) if settings else ()
            figures = summary.published_averages(model, cases_of, nearest)
            for method in unique(method for method, _ in figures):
                estimates = (figures.get((method, metric)) for metric in self.table.columns)
                entries = [self._entry(own and replace(own, notes=notes), _NATS) for own in estimates]
                rows.append(Row(f"{PAPER}, {name} {method}", entries, is_comparison=True))
        if (mean := published.circuit_mean(next(iter(cases_of.values())))) is not None:
            estimates = (
                Estimate({"": mean}) if metric == "original" else None for metric in self.table.columns
            )
            rows.append(
                Row("published HCLT", [self._entry(own, _NATS) for own in estimates], is_comparison=True)
            )
            self.table.notes.append(f"HCLT is the hidden Chow-Liu tree of {published.CIRCUIT_PAPER}.")
        return rows


def _departures(experiment: Experiment, cases: Sequence[Case], model: str = "") -> list[str]:
    return unique(setting for case in cases for setting in published.departures(experiment, case, model))


def _methods(*scores: Scores) -> list[str]:
    methods = in_order((method for each in scores for method, _ in each.ours), METHODS)
    return sorted(methods, key=lambda method: method == GAIN)


def _shared_notes(estimates: Sequence[Estimate]) -> list[str]:
    notes = unique(note for estimate in estimates for note in estimate.notes)
    return [note for note in notes if all(note in estimate.notes for estimate in estimates)]
