"""Whether members and non-members differ by membership alone."""
