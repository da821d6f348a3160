"""Fine-tuning a model again: its recipe, the training loop, and the reference models."""
