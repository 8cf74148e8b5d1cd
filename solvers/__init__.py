"""The direct solve, the adaptive loop, the sweep over sigma and the exact spectral solver."""
