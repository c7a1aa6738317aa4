"""Why a density is not an exponential family, and what would make it one."""

from symfam.algebra.steps import say
from symfam.records.factorization import Classification
from symfam.report.document import Block, Section, formula, listed, phrase, worked
from symfam.report.sections.density import GIVEN
from symfam.report.sections.summary import held

_SUPPORT = (
    r"In an exponential family, $@f(@x \mid @theta) = @h(@x) \exp\{@eta(@theta) \cdot @T(@x) - @B(@theta)\}$. An "
    "exponential is never zero, so every member is positive just where $@h$ is. One point that is possible for one "
    "member and impossible for another therefore settles the question."
)


def argument(classification: Classification) -> Section:
    blocks: list[Block] = []
    if classification.kind == "support-varies":
        blocks.append(say(_SUPPORT))
    elif classification.kind == "not-exponential":
        separated = (
            r"\log @f(@x \mid @theta) = \log @h(@x) + \sum_{@j = 1}^{@k} @eta_{@j}(@theta)\,@T_{@j}(@x) - @B(@theta)"
        )
        blocks += [
            say("In an exponential family of order $@k$,"),
            formula(separated, end=","),
            say("so that all the log-densities lie in one space of functions, of dimension at most $@k + 2$."),
        ]
    if steps := [step for step in classification.steps if step.before != step.after]:
        blocks.append(worked(steps, rf"\log {GIVEN}"))
    title = "What was established" if classification.kind == "undecided" else "The argument"
    return Section(title, (*blocks, classification.reason))


def remedy(classification: Classification) -> Section:
    parameters, fix = classification.density.parameters.symbols, classification.fix
    if classification.kind not in ("support-varies", "not-exponential") or len(parameters) < 2:
        return Section("", ())
    if not fix:
        said = say("No proper subset of the parameters was found which, held fixed, leaves an exponential family.")
        return Section("What to hold fixed", (said,))
    text = "With {} held at a known value, what remains is an exponential family in {}."
    rest = listed(symbol for symbol in parameters if symbol not in fix[0]) if len(fix) == 1 else say("the others")
    said = phrase(text, held(classification), rest)
    said += say("To derive that family, declare what is held fixed as a constant.")
    return Section("What to hold fixed", (said,))
