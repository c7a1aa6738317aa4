"""The covariance of an estimate that minimizes a sum of losses: inv(H) Cov(gradient) inv(H) / n."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp
from scipy import linalg, sparse

from symfam.inference.estimators.losses import Field, Local, Loss, by_row
from symfam.inference.indexed.contraction import Product, added_up
from symfam.inference.indexed.nodes import Index, delta
from symfam.inference.indexed.terms import Term
from symfam.inference.indexed.values import Values
from symfam.runtime.fit.array_fitting import _MOST_FOR_ERRORS
from symfam.runtime.fit.array_likelihood import _spectrum

# Below so many coordinates, a pass over the data for each is as quick as one for each site.
_FEW = 32
# Steps are turned into arrays of parameters so many at a time.
_BATCH = 256
# An entry is told by the data if flat directions account for less than this share of its squared changes.
_HIDDEN = 1e-6


@np.errstate(all="ignore")
def sandwich(loss: Loss, theta: Any, count: float) -> tuple[np.ndarray, list[Any]]:
    """The covariance of the coordinates, and the standard error of each entry. What data cannot tell is infinite."""
    chart, here = loss.chart, loss.at(loss.chart.natural(theta))
    if (size := len(chart.back(theta, np.zeros(chart.order)))) > _MOST_FOR_ERRORS:
        raise ValueError(f"Standard errors would take a matrix of {size} by {size} coordinates")
    is_sparse = size > _FEW and chart.order <= _MOST_FOR_ERRORS and _has_small_sites(loss)
    hessian, gradients = (_by_sites if is_sparse else _by_directions)(loss, here, theta, size)
    inverse, scale, untold = _inverted(hessian)
    gradients -= (gradients @ loss.shares)[:, None]  # On a closed end their mean is not zero.
    # Each row is the influence of an observation. Their scatter takes at least two.
    influences = (gradients * np.sqrt(loss.shares / (count - 1))).T @ inverse
    usable = count > 1 and len(loss.shares) > 1

    def batches(steps: Any) -> Iterator[Any]:
        return (chart.reported(theta, steps[k : k + _BATCH]) for k in range(0, len(steps), _BATCH))

    def squares(steps: Any) -> list[Any]:
        totals = [np.zeros(np.shape(value)) for value in theta]
        for changes in batches(steps):
            totals = [total + (change**2).sum(0) for total, change in zip(totals, changes, strict=True)]
        return totals

    # A flat direction is measured against steps that each change the loss alike, so that units do not matter.
    idle = squares(1.0 * (np.flatnonzero(scale == 0)[:, None] == np.arange(size)))
    parts = zip(
        squares(influences), idle, squares(untold), squares(np.diag(scale) if len(untold) else untold), strict=True
    )
    errors = [
        np.where(usable & (unused < _HIDDEN) & (hidden <= _HIDDEN * whole), np.sqrt(variance), np.inf)[()]
        for variance, unused, hidden, whole in parts
    ]
    if not all(np.isfinite(error).all() for error in errors):
        return np.full((size, size), np.inf), errors
    flat = np.concatenate([*map(chart.flat, batches(influences))])
    return flat.T @ flat, errors


def _inverted(hessian: Any) -> tuple[Any, Any, Any]:
    """A generalized inverse, and the scales that give a unit diagonal, or 0 for a coordinate that the loss ignores.

    Last come rows that span the steps in the other coordinates which leave the loss as it is.
    """
    size, used = len(hessian), np.diag(hessian) > 0
    scales = np.where(used, np.diag(hessian) ** -0.5, 0)
    scale = scales[used]
    with suppress(linalg.LinAlgError):
        factor = linalg.cholesky(hessian[np.ix_(used, used)] * scale * scale[:, None], overwrite_a=True)
        if np.diag(factor).min() > 1e-4:  # Nearer to singular, only eigenvalues tell.
            upper, inverse = linalg.lapack.dpotri(factor)[0] * scale * scale[:, None], np.zeros_like(hessian)
            inverse[np.ix_(used, used)] = upper + np.triu(upper, 1).T
            return inverse, scales, np.empty((0, size))
    _, values, vectors = _spectrum(hessian)
    root = scales[:, None] * vectors / np.sqrt(values)
    return root @ root.T, scales, (np.diag(1.0 * used) - vectors @ vectors.T) * scales


def _by_directions(loss: Loss, here: Local, theta: Any, size: int) -> tuple[Any, Any]:
    """The Hessian in the parameters, and the gradient of each observation's loss, by columns."""
    hessian, gradients = np.empty((size, size)), np.empty((size, len(loss.shares)))
    for k in range(size):
        changes = loss.linear(loss.chart.along(theta, np.eye(1, size, k)[0]))
        hessian[k] = loss.chart.back(theta, loss.bent(here, changes))
        gradients[k] = sum(map(by_row, map(np.multiply, here.slopes, changes)))
    return hessian / 2 + hessian.T / 2, gradients


def _has_small_sites(loss: Loss) -> bool:
    """Whether the loss of each site is curved in few of the coordinates, as where a spin meets one row of couplings."""
    terms = (field.terms for field in loss.rule.fields[: loss.rule.curved])
    widths = (sum(math.prod(loss.values.length(i.size) for i in term.summed) for term in own) for own in terms)
    return max(widths) < loss.chart.order / 2


def _apart(term: Term, outcomes: Sequence[Index]) -> Term:
    """The term with a sum in the place of each index of an outcome among the subscripts of eta."""
    for index in outcomes:
        if term.atoms.has(index):
            own = Index(index.size)
            term = Term(
                term.atoms.xreplace({index: own}), (*term.summed, own), term.coefficient * delta(own.size, own, index)
            )
    return term


def _by_sites(loss: Loss, here: Local, theta: Any, size: int) -> tuple[Any, Any]:
    """The same, added up in eta from the design matrix of each site."""
    chart, order = loss.chart, loss.chart.order
    hessian, gradients = np.zeros((order, order)), np.zeros((order, len(loss.shares)))
    for k, (field, slopes) in enumerate(zip(loss.rule.fields, here.slopes, strict=True)):
        for site, places, design in _designs(loss, field):
            slope, columns = slopes[:, *site], len(places)
            gather = sparse.csr_array((np.ones(columns), (places, range(columns))), (order, columns))[
                used := np.unique(places)
            ]
            gradients[used] += gather @ (design * slope).reshape(columns, len(slope), -1).sum(-1)
            if k < loss.rule.curved:
                bent = loss.rule.bend(slope, design) * loss.shares.reshape(-1, *[1] * (slope.ndim - 1))
                block = design.reshape(columns, -1) @ bent.reshape(columns, -1).T
                hessian[np.ix_(used, used)] += gather @ (gather @ block).T
    jacobian = sparse.vstack([sparse.csr_array(chart.along(theta, np.eye(1, size, k)[0])[None]) for k in range(size)])
    jacobian = jacobian.toarray() if jacobian.nnz > size * order / 50 else jacobian
    return jacobian @ (jacobian @ hessian).T, jacobian @ gradients


def _designs(loss: Loss, field: Field) -> Iterator[tuple[tuple[int, ...], Any, Any]]:
    """Each site, with some coordinates of eta and the derivative of the field there in each. A coordinate may recur."""
    program, natural, order = loss.rule.kernel.program, loss.rule.kernel.natural, loss.chart.order
    at = {index: sp.Dummy(integer=True) for index in field.place[: field.sites]}
    rest, shape = field.place[field.sites :], loss.values.lengths(field.sizes)
    terms = [(term, (*term.summed, program.row, *rest)) for term in (_apart(t, rest).renamed(at) for t in field.terms)]
    codes = [(Product(program, t.coefficient, free), Product(program, t.atoms, t.summed)) for t, free in terms]
    # Each entry of a block is some share of one coordinate.
    shares, numbers = (
        dict(zip(natural, loss.chart.blocks(flat), strict=True))
        for flat in (np.ones(order), np.arange(order, dtype=float))
    )
    for site in np.ndindex(shape[: field.sites]):
        places, columns = [], []
        values, counted = (
            Values({**loss.values, **blocks, **dict(zip(at.values(), site, strict=True))}, loss.values.count)
            for blocks in (shares, numbers)
        )
        for (term, _), (coefficient, entry) in zip(terms, codes, strict=True):
            own = values.lengths(tuple(index.size for index in term.summed))
            share, number = (np.broadcast_to(added_up([entry], v), own).ravel() for v in (values, counted))
            column = np.broadcast_to(added_up([coefficient], values), (*own, values.count, *shape[field.sites :]))
            kept = np.flatnonzero(share)
            places.append(np.round(number[kept] / share[kept]).astype(int))
            columns.append(
                column.reshape(len(share), *column.shape[len(own) :])[kept]
                * share[kept].reshape(-1, *[1] * (1 + len(rest)))
            )
        if sum(map(len, places)):
            yield site, np.concatenate(places), np.concatenate(columns)
