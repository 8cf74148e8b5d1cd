"""Completion fields and salient closed contours."""
