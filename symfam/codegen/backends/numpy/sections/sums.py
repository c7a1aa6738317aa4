"""The sections that evaluate T and log h on data, and add them up."""

import sympy as sp

from symfam.codegen.backends.numpy.plan import NumPyPlan
from symfam.codegen.backends.python import layout
from symfam.codegen.backends.python.assembly import ModuleSection
from symfam.codegen.backends.python.sections import formula_section
from symfam.codegen.passes.stable import stabilized


def _split(plan: NumPyPlan) -> tuple[list[list[tuple[sp.Expr, sp.Expr]]], list[sp.Expr]]:
    """T and log h as sums of a weight times a part, and the distinct parts that hold a variable."""
    x, found = plan.variables, plan.factorization
    rows = [[term.as_independent(*x, as_Add=False) for term in sp.Add.make_args(t)] for t in (*found.T, found.log_h)]
    return rows, list(dict.fromkeys(part for row in rows for _, part in row if part.has(*x)))


def _total_of(plan: NumPyPlan, part: sp.Expr, parts: list[sp.Expr]) -> tuple[str, sp.Expr]:
    """The helper that adds up a part, and what it is given."""
    if isinstance(part, sp.log) and sum(other.has(part) for other in parts) == 1:
        if part.args[0] in plan.variables:
            return "_log_total", part.args[0]
        if (step := part.args[0] - 1).as_coeff_Mul()[1] in plan.variables and abs(step.as_coeff_Mul()[0]) == 1:
            return "_log1p_total", step
    return ("_square_total", part.base) if part.is_Pow and part.exp == 2 else ("_plain_total", part)


def long_sums(plan: NumPyPlan) -> dict[str, object]:
    """For one variable: the ends at which a bad value may leave the sums finite, and how to work through the data."""
    (x,), parts = plan.variables, _split(plan)[1]
    operands = [_total_of(plan, part, parts)[1] for part in parts]
    growing = (x, x**2, sp.log(x))
    shows = any(part in growing or (isinstance(part, sp.Abs) and part.args[0].is_polynomial(x)) for part in parts)
    ends = tuple(not (shows and bound.is_infinite) for bound in plan.factorization.support[x].bounds)
    costly = not all(operand.replace(sp.Abs, sp.Id).is_rational_function(x) for operand in operands)
    # With no temporaries, nothing is gained by staying in the cache.
    return {"ends": ends, "costly": costly, "block": 2**20 if set(operands) == {x} else 2**16}


def _sums(plan: NumPyPlan) -> str:
    """The totals of T and log h. Each is a combination of totals of parts, and some parts have a quick total."""
    x, (rows, parts) = plan.variables, _split(plan)
    totals = {part: sp.Symbol(f"total {index + 1}") for index, part in enumerate(parts)}
    operands = {part: _total_of(plan, part, parts) for part in parts}
    count = sp.Symbol("count ")
    sums = [sp.Add(*(weight * totals.get(part, count * part) for weight, part in row)) for row in rows]
    summands = list(dict.fromkeys(operand for _, operand in operands.values() if operand not in x))
    stand_ins = {operand: sp.Symbol(f"part {index + 1}") for index, operand in enumerate(summands)}
    local, texts = plan.inline((*plan.at_x, count, *stand_ins.values(), *totals.values()), sums)
    arguments = [local[symbol] for symbol in plan.at_x]
    lines = [layout.bracketed("def _sums", arguments, ":"), '    """The totals of T and log h."""']
    if any(total.has(count) for total in sums):
        lines.append(f"    {local[count]} = {arguments[0]}.size")
    if summands:
        targets = [local[symbol] for symbol in stand_ins.values()]
        lines.append(f"    {layout.as_tuple(targets)} = _summands({layout.arguments(arguments)})")
    for part, (helper, operand) in operands.items():
        lines.append(f"    {local[totals[part]]} = {helper}({local[stand_ins.get(operand, operand)]})")
    lines.append(f"    return {layout.as_tuple(texts)}")
    source = "\n".join(lines) + "\n"
    return source + ("\n\n" + plan.formula("_summands", plan.at_x, summands) if summands else "")


def _terms(plan: NumPyPlan) -> tuple[sp.Expr, ...]:
    """Unlike T, log h needs only an absolute error, so a cosh in it can take the form that cannot overflow."""
    log_h, loose = plan.factorization.log_h, frozenset(plan.variables)
    forms = {call: stabilized(call, loose) for call in log_h.atoms(sp.log) if call.has(sp.cosh)}
    return *plan.factorization.T, log_h.xreplace(forms)


SECTIONS = (
    formula_section(
        "_terms",
        lambda plan: plan.at_x,
        _terms,
        "T and log h.",
        precise=True,
    ),
    ModuleSection("_sums", source=_sums),
)
