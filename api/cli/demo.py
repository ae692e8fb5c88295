"""Three real data sets, each fitted exactly, sampled, compared and reported."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import conjugacy as cj
from conjugacy.cli.output import exit_code, show, show_json
from conjugacy.core.display import Panel
from conjugacy.core.progress import progress
from conjugacy.inference.verdict.check_model import ModelCheck
from conjugacy.inference.verdict.comparison import Comparison
from conjugacy.models.base import ExactFit
from conjugacy.reports.answer import Question
from conjugacy.reports.report import write_report
from conjugacy.reports.summary import summarise
from conjugacy.reports.terminal import json_facts, terminal_panels


def _cases() -> dict[str, tuple[str, ExactFit, Question]]:
    X, y = cj.datasets.penguins()
    return {
        "placenta_previa": (
            "Are girls rarer in placenta previa births than the usual 48.5%?",
            cj.BetaBernoulli().fit(**cj.datasets.placenta_previa()),
            Question(threshold=0.485),
        ),
        "poll_1988": (
            "Who led the 1988 US presidential poll?",
            cj.DirichletMultinomial().fit(counts=cj.datasets.poll_1988()),
            Question(),
        ),
        "penguins": (
            "Do four measurements tell a penguin's species?",
            cj.GaussianClasses().fit(X, y),
            Question(rows=(X, y)),
        ),
    }


def run(args: Namespace) -> int:
    """Print each answer and verdict, and write the reports."""
    folder, results, checks = Path(args.out), {}, list[Comparison | ModelCheck]()
    folder.mkdir(parents=True, exist_ok=True)
    for name, (title, fit, question) in _cases().items():
        answer = summarise(fit, replace(question, title=title))
        comparison = cj.compare(cj.sample(fit, args.seed), fit)
        with progress("Checking the textbook PyMC model"):
            textbook = cj.check_model(fit.to_pymc(question.rows), fit)
        path, credit = folder / f"{name}.html", f"Data: {cj.datasets.CREDITS[name]}"
        answer.data.insert(0, credit)
        write_report(fit, path, question, answer, comparison, args.seed)
        checks += [comparison, textbook]
        facts = json_facts(fit, answer)
        results[name] = {key: facts[key] for key in ("answer", "prior", "estimates")} | {
            "credit": credit,
            "verdict": comparison.verdict,
            "textbook_model": textbook.verdict,
        }
        if not args.json:
            panels = terminal_panels(
                fit, replace(question, title=f"== {title}"), answer, comparison, details=True
            )
            outcome = "agrees too" if textbook else f"is {textbook.verdict.upper()}"
            checked = f"The check of the textbook PyMC model {outcome}: {textbook.message}"
            ending = Panel(checked, lead=[f"Report: {path}"])
            show([*panels, ending])
    if args.json:
        show_json(results)
    return exit_code(*checks)
