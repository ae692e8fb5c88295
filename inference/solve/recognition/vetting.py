"""What a graph can do anywhere in the support, and not just at the points that are tried.

Numbers alone would miss a cut or a bump between the points. So a log density must be built of
algebraic functions and their logarithms, be at most quadratic in the real variables, and have no
branch that the parameters can flip. The same walk folds constants and drops settled branches.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from conjugacy.core.arrays import Array
from conjugacy.inference.graphs.evaluation import inlined, leaf_value, wraps_a_graph
from conjugacy.inference.graphs.kernels import kernel, operation
from conjugacy.inference.solve.recognition.errors import NoClosedFormError
from conjugacy.inference.solve.recognition.ranges import MOVES, SUMS, Range, ranges_of
from conjugacy.models.distributions.supports import (
    Covariance,
    Interval,
    Positive,
    Real,
    Simplex,
    Unit,
)

if TYPE_CHECKING:
    from pytensor.graph import Apply, Variable

type _Formula = Callable[..., Variable | list[Variable]]

_COPIES = {"DeepCopyOp", "Identity", "ScalarFromTensor", "TensorFromScalar", "TensorFromXTensor",
           "ViewOp"}  # fmt: skip
_PRODUCTS = {"Dot", "Mul", "StructuredDot"}
_SOLVES = {"CholeskySolve", "Solve", "SolveTriangular"}
_ALGEBRAIC = {"Cholesky", "Det", "MatrixInverse", "Pow", "Prod", "Reciprocal", "Sqrt"}
_LOGS = {"Log", "Log10", "Log1p", "Log2"}
# Of a sum of logarithms, these are algebraic (False) or a logarithm again (True).
_EXPONENTIALS = {"Exp": False, "Expm1": False, "Sigmoid": False, "Log1mexp": True, "Softplus": True}
_ORDERS = {"GE", "GT", "LE", "LT"}
# True nowhere or everywhere, but for a set of no mass.
_EQUALITIES = {"EQ", "IsInf", "IsNan", "NEQ"}
# Quick to run, and met in the checks of parameters.
_HARMLESS = {"All", "Any", "Eigh", "Eigvalsh", "Max", "Min"}
_ANALYTIC = {"Cos", "Erf", "GammaLn", "Pow", "Sin", "Tanh", *_EXPONENTIALS}
_HIGH_POWER = 100
_UNDOES = {"Log": "Exp", "Log1mexp": "Log1mexp"}
_BRANCH = "the density is cut off, or changes its formula, within the support"


@dataclass(frozen=True)
class Fault:
    """Why an expression cannot be part of a conjugate log density.

    Bounds can be loose, so not every comparison that they leave open `surely_flips`.
    """

    sources: frozenset[str]
    reason: str
    surely_flips: bool = False


@dataclass(frozen=True, eq=False)
class Term:
    """A tensor's simplified graph, its value at one point and, unless it is constant, its form.

    It depends on the variables `sources`, with `degree` in those that are real. It is a sum of an
    algebraic part if `bare`, which is not affine if `curved`, and of logarithms if `logged`.
    It is `stepped` if it may be constant over a region. It is `steep` if it holds a high power, or
    the logarithm of one, and `spiked` if such a power is added to something.
    `inner` is (f, x) if it is f(x) for an f that a later step may undo.
    """

    variable: Variable
    value: Array
    range: Range | None = None
    sources: frozenset[str] = frozenset()
    degree: int = 0
    bare: bool = False
    curved: bool = False
    logged: bool = False
    stepped: bool = False
    steep: bool = False
    spiked: bool = False
    fault: Fault | None = None
    inner: tuple[str, Term] | None = None

    @cached_property
    def graph(self) -> Variable:
        """Most constants are folded into others, and never need one."""
        import pytensor.tensor as pt

        if self.sources:
            return self.variable
        if _is_tensor(self.variable):
            return pt.TensorType(self.value.dtype.name, self.value.shape).make_constant(self.value)
        return self.variable.type.make_constant(self.value)

    @property
    def ends(self) -> Range:
        return (self.value, self.value) if self.range is None else self.range

    def faulted(self, reason: str, surely_flips: bool = False) -> Term:
        """With this fault, unless it has one already."""
        return replace(self, fault=self.fault or Fault(self.sources, reason, surely_flips))


def support_range(support: Real, shape: tuple[int, ...]) -> Range:
    """The least and the greatest value of each entry."""
    if isinstance(support, Interval):
        return np.full(shape, support.low), np.full(shape, support.high)
    low = np.full(shape, 0.0 if isinstance(support, Positive | Unit) else -np.inf)
    if isinstance(support, Covariance):
        low = np.where(np.eye(shape[-1]), 0, low)
    return low, np.full(shape, 1.0 if isinstance(support, Simplex | Unit) else np.inf)


class Vetting:
    """The terms of graphs. `conditions` are checks of parameters that the bounds cannot settle.

    What rules out a closed form at once is raised, unless it depends on no more than `spared`
    entries. A quadrature over those could still take it, so it is kept among the `refusals`.
    """

    def __init__(self, spared: int = 0) -> None:
        self.refusals: list[NoClosedFormError] = []
        self._spared, self._sizes = spared, dict[str, int]()
        self.known: dict[Variable, Term] = {}
        self.conditions: list[Term] = []
        self._supports: dict[str, Real] = {}

    def declare(self, name: str, graph: Variable, support: Real, start: Array) -> Term:
        """An input of the graphs, and a value of it with nothing special about it."""
        self._supports[name], self._sizes[name] = support, start.size
        degree = int(not isinstance(support, Covariance | Interval | Positive | Unit))
        bounds = support_range(support, start.shape)
        self.known[graph] = Term(graph, start, bounds, frozenset([name]), degree, bare=True)
        return self.known[graph]

    def terms(self, outputs: Sequence[Variable]) -> list[Term]:
        from pytensor.graph.traversal import toposort

        with np.errstate(all="ignore"):
            for node in toposort(outputs, blockers=self.known):
                if node.outputs[0] not in self.known:
                    found = self._step(node, [self._term(variable) for variable in node.inputs])
                    self.known.update(zip(node.outputs, found, strict=True))
        return [self._term(output) for output in outputs]

    def _term(self, variable: Variable) -> Term:
        if variable not in self.known:
            if "Random" in type(variable.type).__name__:
                reason = "the density is itself random, as with a minibatch"
                raise NoClosedFormError(self._supports, reason)
            self.known[variable] = _constant(variable, leaf_value(variable))
        return self.known[variable]

    def _refuse(self, sources: frozenset[str], reason: str) -> None:
        self.refusals.append(NoClosedFormError(sorted(sources), reason))
        if sum(self._sizes[name] for name in sources) > self._spared:
            raise self.refusals[-1]

    def _build(self, formula: _Formula, inputs: Sequence[Term]) -> list[Term]:
        self.known.update({term.graph: term for term in inputs})
        outputs = formula(*(term.graph for term in inputs))
        return self.terms(outputs if isinstance(outputs, list) else [outputs])

    def _step(self, node: Apply, inputs: list[Term]) -> list[Term]:
        """The terms of a node's outputs."""
        kind = operation(node)
        if formula := _formula(node, kind, inputs):
            terms = self._build(formula, inputs)
            if kind == "Abs" and terms[0].fault:
                return [replace(terms[0], inner=("Abs", inputs[0]))]
            return terms
        if kind in ("Assert", "CheckAndRaise", "CheckParameterValue"):
            return [self._checked(node, *inputs)]
        if _is_settled(kind, inputs):
            return list(map(_constant, node.outputs, kernel(node)(*(t.value for t in inputs))))
        if shortcut := self._copied(node, kind, inputs) or self._undone(kind, inputs):
            return [shortcut]
        return self._rebuilt(node, kind, inputs)

    def _rebuilt(self, node: Apply, kind: str, inputs: list[Term]) -> list[Term]:
        """The outputs of a node that varies, as a new node on its inputs' simplified graphs."""
        form, values = self._form(node, kind, inputs), [term.value for term in inputs]
        rebuilt = node.op.make_node(*(term.graph for term in inputs))
        results = kernel(rebuilt)(*values)
        if (form.degree and not form.fault) or results[0].dtype.kind != "f":
            ranges = [(np.array(-np.inf), np.array(np.inf))] * len(results)
        else:
            ranges = ranges_of(rebuilt, values, [term.range for term in inputs])
        inner = self._inner(node, kind, inputs)
        return [
            replace(form, variable=graph, value=value, range=_spread(ends, value), inner=inner)
            for graph, value, ends in zip(rebuilt.outputs, results, ranges, strict=True)
        ]

    def _inner(self, node: Apply, kind: str, inputs: list[Term]) -> tuple[str, Term] | None:
        """The output's `Term.inner`. Moving the entries of f(x) gives f of the moved x."""
        if kind in ("Exp", "Log1mexp", "Sqrt"):
            return kind, inputs[0]
        if kind in MOVES and inputs[0].inner and len(node.outputs) == 1:
            outer, inner = inputs[0].inner
            return outer, self._step(node, [inner, *inputs[1:]])[0]
        return None

    def _checked(self, node: Apply, term: Term, *conditions: Term) -> Term:
        # The graph of such a variable sums to 0 by construction, which bounds cannot show.
        for condition in () if "zerosum" in node.op.msg else conditions:
            if not condition.sources and not np.all(condition.value):
                raise NoClosedFormError(sorted(term.sources), f"the check {node.op.msg!r} fails")
            if condition.degree or (condition.fault and condition.fault.surely_flips):
                self._refuse(condition.sources, _BRANCH)
            if condition.sources:
                self.conditions.append(condition)
        return term

    def _copied(self, node: Apply, kind: str, inputs: list[Term]) -> Term | None:
        """The result, if it is one of the inputs."""
        import pytensor.tensor as pt

        first = inputs[0]
        if kind in _COPIES or (kind == "Cast" and node.outputs[0].dtype.startswith("float")):
            return first
        if kind == "Switch" and not first.sources and len(np.unique(first.value != 0)) == 1:
            chosen = inputs[1 if first.value.flat[0] else 2]
            shape = np.broadcast(*(term.value for term in inputs)).shape
            if chosen.value.shape == shape:
                return chosen
            return self._build(lambda x: pt.broadcast_to(x, shape), [chosen])[0]
        return None

    def _undone(self, kind: str, inputs: list[Term]) -> Term | None:
        """The result, if the node undoes its input's last step, as in log(exp(x)) or (√x)²."""
        import pytensor.tensor as pt

        if inputs[0].inner is None:
            return None
        outer, inner = inputs[0].inner
        if _UNDOES.get(kind) == outer:
            return inner
        if _whole_power(kind, inputs) == 2 and outer in ("Abs", "Sqrt"):
            return inner if outer == "Sqrt" else self._build(pt.square, [inner])[0]
        return None

    def _form(self, node: Apply, kind: str, inputs: list[Term]) -> Term:
        """The form of a node's outputs, as a term with no graph or value yet."""
        form = _with_steepness(_form_of_sum(_varying(inputs)), kind, inputs)
        if kind in _ORDERS:
            return self._form_of_comparison(form, *inputs)
        if kind in MOVES | SUMS | {"Neg", "Sub"} and getattr(node.op, "mode", "add") == "add":
            return form
        if kind in _PRODUCTS | _SOLVES | {"TrueDiv"} or _whole_power(kind, inputs):
            return self._form_of_product(form, kind, inputs)
        return self._form_of_function(form, node, inputs)

    def _form_of_comparison(self, form: Term, left: Term, right: Term) -> Term:
        """One that the bounds have not settled, and so a branch."""
        # An affine term's bounds are tight, unless it sums shares or is a constant in disguise.
        tight = not (form.curved or form.logged or self._any_is(form, Simplex))
        flips = tight and not np.isclose(left.value, right.value, 1e-9, 1e-12).any()
        return replace(form.faulted(_BRANCH, flips), stepped=True)

    def _form_of_product(self, form: Term, kind: str, inputs: list[Term]) -> Term:
        """Of a product, a quotient or a whole power, in which degrees add up."""
        varying, power = _varying(inputs), _whole_power(kind, inputs) or 1
        divisor = _varying_divisor(kind, inputs)
        if divisor and (reason := self._in_the_way(kind, divisor)):
            return form.faulted(reason)
        if len(varying) == power == 1 and not divisor:
            return form  # a constant multiple
        form = replace(form, degree=power * sum(term.degree for term in varying), curved=True)
        if form.logged:
            return form.faulted("a logarithm of a parameter is multiplied by a parameter")
        return form.faulted("the log density is not quadratic") if form.degree > 2 else form

    def _form_of_function(self, form: Term, node: Apply, inputs: list[Term]) -> Term:
        """Of a logarithm, a root, an exponential, or anything else that is not arithmetic."""
        kind = operation(node)
        if kind in _LOGS | _ALGEBRAIC and _varying(inputs) == inputs[:1]:
            if reason := self._in_the_way(kind, inputs[0]):
                return form.faulted(reason)
            return replace(form, bare=kind not in _LOGS, curved=True, logged=kind in _LOGS)
        if kind in _EXPONENTIALS and not form.bare:
            return replace(form, bare=not _EXPONENTIALS[kind], logged=_EXPONENTIALS[kind])
        reason = f"the log density applies {kind} to a parameter, as no conjugate one does"
        if kind not in _HARMLESS and not hasattr(node.op, "scalar_op"):
            self._refuse(form.sources, reason)
        return replace(form.faulted(reason), stepped=form.stepped or kind not in _ANALYTIC)

    def _in_the_way(self, kind: str, term: Term) -> str | None:
        """Why this may not stand under a logarithm, a root or a fraction's line."""
        if term.degree or term.logged:
            what = "a real variable" if term.degree else "a logarithm"
            return f"the log density applies {kind} to {what}, as no conjugate one does"
        if kind not in _LOGS | {"Pow", "Reciprocal", "Sqrt", "TrueDiv"}:
            return None
        return self._bad_range(term, *(end + (kind == "Log1p") for end in term.ends))

    def _bad_range(self, term: Term, low: Array, high: Array) -> str | None:
        """Why a term with these bounds is no product of powers, as a conjugate density's are."""
        # 1 + odds is a way to write 1 / (1 − θ).
        of_odds = term.curved and self._any_is(term, Simplex, Unit)
        if not of_odds and ((low > 0) & (high > 1e9 * low)).any():
            return "a constant is added to it, so the density has another form at each end"
        # Bounds on what is made of a matrix are too loose to be of use.
        if term.curved and not self._any_is(term, Covariance) and ((low < 0) & (high > 0)).any():
            return "the density may have a pole within the support"
        return None

    def _any_is(self, term: Term, *supports: type[Real]) -> bool:
        return any(isinstance(self._supports[name], supports) for name in term.sources)


def _with_steepness(form: Term, kind: str, inputs: list[Term]) -> Term:
    """A narrow part of a mixture is a high power in a sum, and could hide between any points."""
    if (form.spiked and kind in _LOGS) or (form.steep and kind in ("Log1p", "Sigmoid", "Softplus")):
        return form.faulted("its density is a mixture with a narrow part")
    constants = [
        np.max(np.abs(t.value), initial=0)
        for t in inputs
        if not t.sources and kind in ("Mul", "Pow")
    ]
    if (kind == "Pow" or form.logged) and max(constants, default=0) > _HIGH_POWER:
        return replace(form, steep=True)
    is_added = kind in ("Add", "Sub", "Sum", "Dot") and any(
        t.steep and not t.logged for t in inputs
    )
    return replace(form, spiked=True) if is_added else form


def _varying(terms: list[Term]) -> list[Term]:
    return [term for term in terms if term.sources]


def _varying_divisor(kind: str, inputs: list[Term]) -> Term | None:
    """The matrix of a solve, or a denominator, unless it is constant."""
    divisor = inputs[0] if kind in _SOLVES else inputs[-1] if kind == "TrueDiv" else None
    return divisor if divisor and divisor.sources else None


def _form_of_sum(terms: list[Term]) -> Term:
    """A sum has every trait of its terms, and the surest of their faults."""
    faults = [term.fault for term in terms if term.fault]
    return Term(
        None,
        np.empty(0),
        sources=frozenset().union(*(term.sources for term in terms)),
        degree=max(term.degree for term in terms),
        bare=any(term.bare for term in terms),
        curved=any(term.curved for term in terms),
        logged=any(term.logged for term in terms),
        steep=any(term.steep for term in terms),
        spiked=any(term.spiked for term in terms),
        stepped=any(term.stepped for term in terms),
        fault=max(faults, key=lambda fault: fault.surely_flips, default=None),
    )


def _is_tensor(variable: Variable) -> bool:
    return type(variable.type).__name__ in ("TensorType", "XTensorType")


def _constant(variable: Variable, value: Array) -> Term:
    """A constant term, in which floats are doubles."""
    if _is_tensor(variable):
        value = np.asarray(value)
        value = value.astype(float, copy=False) if value.dtype.kind == "f" else value
    return Term(variable, value)


def _spread(ends: Range, value: Array) -> Range:
    return np.broadcast_to(ends[0], value.shape), np.broadcast_to(ends[1], value.shape)


def _whole_power(kind: str, inputs: list[Term]) -> int | None:
    """The largest exponent, if a node raises its input to constant whole powers."""
    if kind != "Pow":
        return 2 if kind == "Sqr" else None
    powers = inputs[1].value
    whole = not inputs[1].sources and np.all((powers >= 0) & (powers % 1 == 0))
    return int(powers.max()) if whole else None


def _is_settled(kind: str, inputs: list[Term]) -> bool:
    """Whether a node has one value over the support, even if its inputs vary."""
    if not _varying(inputs) or kind in ("Shape", "Shape_i"):
        return True
    if kind in _ORDERS:
        (low, high), (least, most) = (term.ends for term in inputs)
        return bool(np.all((low >= most) | (high <= least)))
    if kind in _EQUALITIES:
        return not any(term.fault for term in inputs) or _never_equal(inputs)
    if kind in ("AND", "OR"):
        return any(not t.sources and np.all(t.value == (kind == "OR")) for t in inputs)
    return kind == "Second" and not inputs[1].sources


def _never_equal(terms: list[Term]) -> bool:
    """Analytic functions that differ at one point differ almost everywhere."""
    if any(term.stepped or not np.isfinite(term.value).all() for term in _varying(terms)):
        return False
    return len(terms) == 1 or not np.any(terms[0].value == terms[1].value)


def _formula(node: Apply, kind: str, inputs: list[Term]) -> _Formula | None:
    """A node in terms of simpler ones."""
    import pytensor.tensor as pt

    if any(term.sources for term in inputs):
        axis = getattr(node.op, "axis", None)
        formulas: dict[str, _Formula] = {
            "Abs": lambda x: pt.switch(x >= 0, x, -x),
            "Maximum": lambda x, y: pt.switch(x >= y, x, y),
            "Minimum": lambda x, y: pt.switch(x <= y, x, y),
            "Clip": lambda x, low, high: pt.minimum(pt.maximum(x, low), high),
            "Sign": lambda x: pt.switch(x >= 0, 1.0, -1.0),
            "SLogDet": lambda x: [pt.sign(det := pt.linalg.det(x)), pt.log(abs(det))],
            "Softmax": lambda x: pt.exp(x) / pt.exp(x).sum(axis, keepdims=True),
            "LogSoftmax": lambda x: x - pt.log(pt.exp(x).sum(axis, keepdims=True)),
            "LogSumExp": lambda x: pt.log(pt.exp(x).sum(axis)),
        }
        if getattr(node.op, "dtype", None) == "float32" and inputs[0].value.dtype == float:
            # These would round their result to single precision, whatever their inputs.
            formulas["Sum"] = lambda x: x.sum(axis)
            formulas["MakeVector"] = lambda *x: pt.stack(x)
        if kind in formulas:
            return formulas[kind]
    if wraps_a_graph(node):
        return lambda *graphs: inlined(node.op, graphs)
    return None
