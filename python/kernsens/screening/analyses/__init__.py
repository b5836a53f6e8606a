"""The steps of `hsic` and `hsic_anova`, once their arguments have been gathered."""
