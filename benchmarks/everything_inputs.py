"""The input files of everything.py. Each is named small.KIND or large.KIND, ten times larger."""

import re
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial import KDTree
from skimage.data import coins, retina

import rototrans as rt
from rototrans.completion.stimuli import shape_in_noise


def provide(text, images):
    """Write, into the current folder, the missing inputs that `text` names."""
    for size, kind in re.findall(r"(small|large)\.([\w.]+)", text):
        if not (path := Path(f"{size}.{kind}")).exists():
            _write(path, kind, 10 if size == "large" else 1, images)


def _write(path, kind, times, images):
    side, rng = 2 * round(256 * times**0.5), np.random.default_rng(list(kind.encode()))
    files = sorted(images.glob("*.im[lc]"))

    def other(kind):
        provide(name := f"{path.name.partition('.')[0]}.{kind}", images)
        return name

    def save(picture, side=side):
        extra = [(0, max(0, side - length)) for length in picture.shape]
        Image.fromarray(np.pad(picture, extra, "symmetric")[:side, :side]).save(path)

    match kind:
        case "images":
            path.mkdir()
            for number, file in enumerate(islice(cycle(files), 10 * times)):
                # Shifted by whole rows, since copies of a scene are counted twice.
                rows = np.roll(
                    np.fromfile(file, ">u2").reshape(1024, 1536), 7 * (number // len(files)), 0
                )
                rows.tofile(path / f"{number}{file.suffix}")
        case "photo.png":
            picture = rt.read_image(files[0])[:512, :512]
            save((255 * np.sqrt(picture / picture.max())).astype(np.uint8))
        case "coins.png":
            save(coins(), round(303 * times**0.5))
        case "retina.png":
            save(retina()[330:842, 480:992, 1])
        case "mask.png":
            save(rt.enhance(retina()[330:842, 480:992, 1], width=5) > 0.014)
        case "labels.png":
            centres = rng.uniform(0, side, (30 * times, 2))
            nearest = KDTree(centres).query(np.moveaxis(np.indices((side, side)), 0, -1))[1]
            save(1 + nearest.astype(np.uint16))
        case "histogram.nc":
            scenes = [rt.simulate_edges(0.15, 40, clutter=1, rng=rng) for _ in range(10)]
            rt.cooccurrence(scenes, radius=int(32 * times**0.5)).save(path)
        case "histogram.npy":
            np.save(path, rt.load(other("histogram.nc")).density.values)
        case "fit.nc":
            rt.fit(other("histogram.nc"), bootstrap=20, sensitivity=False).save(path)
        case "curves.csv":
            scenes = [rt.simulate_walks(0.1, 200, rng=rng) for _ in range(10 * times)]
            walks = [(i, walk) for i, scene in enumerate(scenes) for walk in scene if len(walk) > 9]
            rows = [np.c_[w[:, :2], np.full((len(w), 2), (n, i))] for n, (i, w) in enumerate(walks)]
            np.savetxt(path, np.vstack(rows), "%g", ",", header="x,y,curve,image", comments="")
        case "sources.csv" | "sinks.csv":
            rows = rng.uniform(0, 1, (4 * times, 3)) * (side / 8, side / 8, 2 * np.pi)
            np.savetxt(path, rows, delimiter=",")
        case "spots.csv":
            shapes = [shape_in_noise(rng=i) + 11 * np.array(divmod(i, 3)) for i in range(times)]
            np.savetxt(path, np.vstack(shapes), delimiter=",")
        case _:
            raise ValueError(f"no such input: {path}")
