"""The one Gaussian process: emulator, response surface and surrogate for gradients."""
