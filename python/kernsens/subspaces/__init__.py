"""Which combinations of inputs matter: active subspaces, linear and nonlinear."""
