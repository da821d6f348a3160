"""The zoo of fine-tuned language models, and the fit of their predictions."""
