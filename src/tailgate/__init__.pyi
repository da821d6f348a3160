from . import attacks as attacks
from .auditing.audit import audit as audit
from .auditing.calibrate import calibrate as calibrate
from .auditing.estimate import estimate as estimate
from .auditing.reference_models import train_references as train_references
from .auditing.server_tokens import token_losses_from_server as token_losses_from_server
from .auditing.suggest import suggest as suggest
from .callbacks.monitor import RiskMonitor as RiskMonitor
from .canaries.exposure import canary_exposure as canary_exposure
from .canaries.planting import plant_canaries as plant_canaries
from .errors import InputError as InputError
from .frameworks.sklearn.estimators import estimator_signals as estimator_signals
from .gate.report import Report as Report
from .gate.risk import Risk as Risk
from .membership.losses import losses_from_logits as losses_from_logits
from .membership.losses import losses_from_probabilities as losses_from_probabilities
from .membership.losses import signals_from_logits as signals_from_logits
from .membership.losses import signals_from_losses as signals_from_losses
from .membership.roc import tpr_at_fpr as tpr_at_fpr
from .probing.evaluators import evaluator as evaluator
from .project.run import run as run
from .views.assertion import assert_passes as assert_passes
from .views.tracking import log_to_mlflow as log_to_mlflow

__version__: str
