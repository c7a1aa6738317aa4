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


hyperu = _by_mpmath("hyperu")
hyperu_partial = _by_mpmath(_differentiated(lambda mp, *rest: mp.hyperu(*rest), 2))
pcfd = _by_mpmath("pcfd")
pcfd_partial = _by_mpmath(_differentiated(lambda mp, *rest: mp.pcfd(*rest)))
jtheta = _by_mpmath(_precise_theta)
gamma_modulus = _by_mpmath(lambda mp, a, b: abs(mp.gamma(mp.mpc(a, b))))
polygamma_part = _by_mpmath(lambda mp, n, k, a, b: mp.re(mp.j ** int(k) * mp.psi(int(n), mp.mpc(a, b))))
bell_number = _by_mpmath("bell")
stirling_cycles = _by_mpmath(lambda mp, n, k: abs(mp.stirling1(n, k)))
stirling_subsets = _by_mpmath("stirling2")
incomplete_beta = _by_mpmath("betainc")
