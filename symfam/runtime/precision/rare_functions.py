"""Confluent, theta and counting functions, which run in mpmath. They are declared as in `functions`."""

from typing import Any

from symfam.runtime.precision.higher_functions import _by_mpmath, _differentiated


def _precise_theta(mp: Any, _kind: Any, z: Any, q: Any, n: Any = 0) -> Any:
    """mpmath's Fourier series cancels as q nears 1. There Poisson's formula gives a sum of Gaussians."""
    if q < 0.04:
        return mp.jtheta(3, z, q, int(n))
    root, reach = mp.sqrt(-mp.ln(q)), 2 + int(mp.sqrt(mp.prec))
    places = ((z - mp.pi * (mp.nint(z / mp.pi) + k)) / root for k in range(-reach, reach + 1))
    return mp.fsum(mp.hermite(n, w) * mp.exp(-w * w) for w in places) * mp.sqrt(mp.pi) / root * (-1 / root) ** n


def _precise_log_modulus(mp: Any, m: Any, n: Any, a: Any, b: Any) -> Any:
    z = mp.mpc(a, b)
    return mp.re(mp.j ** int(n) * (mp.psi(int(m + n) - 1, z) if m + n else mp.loggamma(z)))


hyperu = _by_mpmath("hyperu")
hyperu_partial = _by_mpmath(_differentiated(lambda mp, *rest: mp.hyperu(*rest), 2))
pcfd = _by_mpmath("pcfd")
pcfd_partial = _by_mpmath(_differentiated(lambda mp, *rest: mp.pcfd(*rest)))
jtheta = _by_mpmath(_precise_theta)
log_gamma_modulus = _by_mpmath(_precise_log_modulus)
bell_number = _by_mpmath("bell")
stirling_cycles = _by_mpmath(lambda mp, n, k: abs(mp.stirling1(n, k)))
stirling_subsets = _by_mpmath("stirling2")
incomplete_beta = _by_mpmath("betainc")
