"""The model against a histogram: estimates, their uncertainty and the association field."""
