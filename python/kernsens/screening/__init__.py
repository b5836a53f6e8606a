"""Which inputs matter: HSIC, HSIC-ANOVA and their tests."""
