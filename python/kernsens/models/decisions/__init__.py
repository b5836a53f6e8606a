"""What any model can tell about its simulator: shares, effects, risks, optima and next runs."""
