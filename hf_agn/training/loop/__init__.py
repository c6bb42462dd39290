"""What the `Trainer` needs: arguments, optimizers, checkpoints and processes."""
