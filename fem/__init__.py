"""Weak forms, periodic spaces, error indicators and sampling onto a grid."""
