"""What `memorized_absent` and `canary_absent` share: the index, canaries and completions."""
