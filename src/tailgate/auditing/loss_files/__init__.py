"""Reading losses, logits or probabilities from files."""
