"""Members of catalog families, from many decades of their parameters."""

import math

from symfam.specs import catalog_names, load_spec


def is_scalar(name):
    return not any("^" in str(domain) or str(domain)[0].isalpha() for domain in load_spec(name)["variables"].values())


def draw(domain, point, rng, decades):
    if hasattr(domain, "values"):
        return float(rng.choice(domain.values))
    lower, upper = (float(bound.xreplace(point)) for bound in domain.bounds)
    size = 10 ** rng.uniform(-decades * 0.75, decades)
    if math.isfinite(lower) and math.isfinite(upper):
        step = (upper - lower) / (1 + max(size, 1 / size))
        value = rng.choice([lower + step, upper - step])
    else:
        value = (
            lower + size
            if math.isfinite(lower)
            else upper - size
            if math.isfinite(upper)
            else rng.choice([-size, size])
        )
    return float(round(value)) if domain.discrete else value


def draw_point(space, rng, decades, given=None):
    point = dict(given or {})
    for symbol, domain in space.entries:
        point[symbol] = draw(domain, point, rng, decades)
    return point


# The entries of arrays whose A has no closed form, so that only the NumPy module has it.
WITHOUT_CLOSED_A = (
    *("bingham", "fisher-bingham", "kent", "watson", "continuous-categorical"),
    *("ising", "boltzmann-machine", "potts"),
)
IN_EVERY_BACK_END = [name for name in catalog_names() if name not in WITHOUT_CLOSED_A]
