"""The calibration of the pooled measurement: summaries of many reference models, a fit, and its check."""
