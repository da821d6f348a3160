"""A recipe's risk from a few reference models, each attacked with the others, on one ROC curve."""

from tailgate.membership.pooled.risk import PooledRisk, pooled_risk

__all__ = ["PooledRisk", "pooled_risk"]
