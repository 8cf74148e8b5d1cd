"""Figures, each a function that returns a matplotlib figure, and the HTML report.

No figure is registered with pyplot, so they work from any thread and need no closing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
