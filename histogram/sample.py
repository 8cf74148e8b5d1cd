"""The built-in sample: CC0 and public-domain photographs that come with scikit-image."""

from importlib.util import find_spec
from pathlib import Path

from rototrans.runtime.errors import MissingDependencyError

_FILES = (
    *("grass.png", "gravel.png", "camera.png", "chelsea.png"),
    *("coffee.png", "rocket.jpg", "astronaut.png"),
)


def sample_images() -> list[Path]:
    """The files of the sample."""
    if (package := find_spec("skimage")) is None or package.origin is None:
        raise MissingDependencyError("the sample photographs need scikit-image: install it")
    return [Path(package.origin).parent / "data" / name for name in _FILES]
