"""How wide an interval is at a given confidence."""

from scipy.special import ndtri, stdtrit


def normal_errors(confidence: float) -> float:
    """Return the number of standard errors to each end of an interval."""
    return float(ndtri((1 + confidence) / 2))


def relative_width(confidence: float, degrees: int = 5) -> float:
    """Return an interval's width over that at 95%: a Gaussian's ratio, or Student's if that is greater.

    Held-out errors have heavy tails, like Student's t with these `degrees` of freedom.
    """
    heavy = stdtrit(degrees, (1 + confidence) / 2) / stdtrit(degrees, 0.975)
    return float(max(heavy, normal_errors(confidence) / normal_errors(0.95)))
