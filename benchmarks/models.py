"""Time the fits of models beside the fastest of SciPy, statsmodels and lifelines, and compare the log-likelihoods.

    python benchmarks/models.py [MODEL ...]

Each figure is the fastest peer's time over that of `Model.fit`, so above 1 is faster. The model's code is generated
beforehand. About a third of the censored data are censored on the right. The public data come with the peers.
"""

import sys
import time
import warnings
from functools import partial

import lifelines
import lifelines.datasets
import numpy as np
import statsmodels.api as sm
from fitting import seconds
from scipy import stats

import symfam

SIZES = (200, 10**5)


class XGamma(stats.rv_continuous):
    """No peer has it, so it is given to SciPy as its user would."""

    def _pdf(self, x, t):
        return np.exp(self._logpdf(x, t))

    def _logpdf(self, x, t):
        return 2 * np.log(t) - np.log1p(t) + np.log1p(t * x**2 / 2) - t * x

    def _logsf(self, x, t):
        return np.log1p((t * x + (t * x) ** 2 / 2) / (1 + t)) - t * x

    def _sf(self, x, t):
        return np.exp(self._logsf(x, t))

    def _rvs(self, t, size=None, random_state=None):
        return random_state.gamma(np.where(random_state.random(size) < t / (1 + t), 1, 3)) / t


def by_scipy(law, fixed, x, event):
    found = law.fit(x if event is None else stats.CensoredData.right_censored(x, ~event), **fixed)
    return lambda: np.where(True if event is None else event, law.logpdf(x, *found), law.logsf(x, *found)).sum()


def by_lifelines(fitter, x, event):
    found = fitter().fit(x, event, timeline=[1.0])
    return lambda: found.log_likelihood_


def by_statsmodels(x, event):
    found = sm.NegativeBinomial(x, np.ones(len(x))).fit(disp=False, skip_hessian=True)
    return lambda: found.llf


def scipy_peer(law, **fixed):
    return partial(by_scipy, law, fixed)


# The density with its domains, a member to draw from, and the peers.
MODELS = {
    "Weibull": (
        ("k/s * (x/s)^(k - 1) exp(-(x/s)^k)", "x > 0", ["k > 0", "s > 0"]),
        stats.weibull_min(1.3, scale=40),
        [scipy_peer(stats.weibull_min, floc=0), partial(by_lifelines, lifelines.WeibullFitter)],
    ),
    "negative binomial": (
        ("gamma(x + r) p^r (1 - p)^x / (gamma(r) x!)", "x in 0..oo", ["r > 0", "0 < p < 1"]),
        stats.nbinom(1.8, 0.25),
        [by_statsmodels],
    ),
    "generalized gamma": (
        ("x^(d - 1) exp(-(x/a)^p)", "x > 0", ["a > 0", "d > 0", "p > 0"]),
        stats.gengamma(1.5, 1.2, scale=7),
        [scipy_peer(stats.gengamma, floc=0), partial(by_lifelines, lifelines.GeneralizedGammaFitter)],
    ),
    "Gompertz": (
        ("a exp(b x - a (exp(b x) - 1)/b)", "x > 0", ["a > 0", "b > 0"]),
        stats.gompertz(0.05, scale=12),
        [scipy_peer(stats.gompertz, floc=0)],
    ),
    "Lomax": (
        ("a/s * (1 + x/s)^(-a - 1)", "x > 0", ["a > 0", "s > 0"]),
        stats.lomax(1.4, scale=9),
        [scipy_peer(stats.lomax, floc=0)],
    ),
    "three-parameter log-normal": (
        ("exp(-(log(x - g) - m)^2/(2 s^2))/(x - g)", "x > g", ["g in R", "m in R", "s > 0"]),
        stats.lognorm(0.8, 4, 6),
        [scipy_peer(stats.lognorm)],
    ),
    "Student t": (
        ("(1 + ((x - m)/s)^2/n)^(-(n + 1)/2)", "x in R", ["m in R", "s > 0", "n > 0"]),
        stats.t(2.5, 10, 3),
        [scipy_peer(stats.t)],
    ),
    "xgamma": (
        ("t^2/(1 + t) * (1 + t x^2/2) exp(-t x)", "x > 0", ["t > 0"]),
        XGamma(a=0)(0.7),
        [scipy_peer(XGamma(a=0), floc=0, fscale=1)],
    ),
}


def public_data():
    def column(dataset, name):
        return getattr(sm.datasets, dataset).load_pandas().data[name].to_numpy(float), None

    def lifetimes(frame, time, event):
        return frame[time].to_numpy(float), frame[event].to_numpy() == 1

    return {
        "strikes": column("strikes", "duration"),
        "Nile": column("nile", "volume"),
        "Engel": column("engel", "income"),
        "visits": column("randhie", "mdvis"),
        "heart": lifetimes(sm.datasets.heart.load_pandas().data, "survival", "censors"),
        "lung": lifetimes(lifelines.datasets.load_lung(), "time", "status"),
        "Rossi": lifetimes(lifelines.datasets.load_rossi(), "week", "arrest"),
        "Waltons": lifetimes(lifelines.datasets.load_waltons(), "T", "E"),
        "kidney": lifetimes(lifelines.datasets.load_kidney_transplant(), "time", "death"),
    }


def best_of(peers, x, event):
    found = [-np.inf]
    for peer in peers:
        try:
            found.append(peer(x, event)())
        except Exception:  # A peer that fails has no log-likelihood.
            continue
    return np.nanmax(found)


def gains(model, law, peers, data):
    """For each data set that suits the model: its log-likelihood less the best peer's, or the refusal."""
    for name, (x, event) in data.items():
        if hasattr(law, "pmf") == (name == "visits") or (hasattr(law, "pmf") and name == "strikes"):
            try:
                yield name, model.fit(x, event=event).loglik - best_of(peers, x, event), ""
            except ValueError as refusal:
                yield name, getattr(refusal, "loglik", np.nan) - best_of(peers, x, event), str(refusal)


def ratio(model, law, peers, size, censored):
    rng, event = np.random.default_rng(0), None
    x = law.rvs(size, random_state=rng).astype(float)
    if censored:
        limits = np.quantile(x, rng.uniform(0.35, 1, size))
        x, event = np.minimum(x, limits), x <= limits
    return min(seconds(partial(peer, x, event)) for peer in peers) / seconds(partial(model.fit, x, event=event))


def main():
    warnings.simplefilter("ignore")
    print("| model | set-up | 200 | 10⁵ | 200, censored | 10⁵, censored |\n|---|" + "--:|" * 5)
    data, rows, checks = public_data(), [], []
    for name in sys.argv[1:] or MODELS:
        (stated, law, peers), start = MODELS[name], time.perf_counter()
        model = symfam.model(*stated)
        model.fit(x := law.rvs(1000, random_state=np.random.default_rng(1)))
        if not hasattr(law, "pmf"):
            model.fit(x, event=np.arange(1000) % 5 > 0)  # The code of the tails is generated on first use.
        set_up = time.perf_counter() - start
        kinds = [(size, censored) for censored in (False, True) for size in SIZES]
        rows.append([np.nan if kind[1] and hasattr(law, "pmf") else ratio(model, law, peers, *kind) for kind in kinds])
        cells = ("no peer" if np.isnan(r) else f"{r:.0f}" if r >= 10 else f"{r:.1f}" for r in rows[-1])
        print(f"| {name} | {set_up:.1f} s | " + " | ".join(cells) + " |", flush=True)
        checks += [(name, *found) for found in gains(model, law, peers, data)]
    print("| geometric mean | | " + " | ".join(f"{r:.1f}" for r in np.exp(np.nanmean(np.log(rows), axis=0))) + " |")
    fitted = [gain for _, _, gain, refusal in checks if not refusal and gain < np.inf]
    print(f"\nOn public data, {len(fitted)} fits gain from {min(fitted):.1g} to {max(fitted):.3g} on the best peer.")
    for name, source, gain, refusal in checks:
        if refusal or gain < -1e-8:
            print(f"{name}, {source}: gain {gain:.2g}. {refusal}")


if __name__ == "__main__":
    main()
