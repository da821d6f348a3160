"""`canary_absent`: a canary in an output, in any of its forms."""
