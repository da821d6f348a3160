"""Membership inference attacks. Each returns a score for every record, and higher means member."""

from tailgate.auditing.scores.file import save_scores
from tailgate.auditing.scores.report import attack_file
from tailgate.membership.attacks.attack_r import attack_r
from tailgate.membership.attacks.decomposition import Decomposition, decompose
from tailgate.membership.attacks.lira import lira, unscored
from tailgate.membership.attacks.results import attack_result
from tailgate.membership.attacks.rmia import rmia
from tailgate.membership.attacks.suite import measure
from tailgate.membership.attacks.traces import lt_iqr

__all__ = [
    "Decomposition",
    "attack_file",
    "attack_r",
    "attack_result",
    "decompose",
    "lira",
    "lt_iqr",
    "measure",
    "rmia",
    "save_scores",
    "unscored",
]
