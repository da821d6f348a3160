"""What an estimator's file shows of the members."""
