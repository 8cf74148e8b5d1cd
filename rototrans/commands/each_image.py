"""What the commands that turn images into images share: their files, and the work on many."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from rototrans.commands.common import progress_display, say
from rototrans.commands.options import PATH, group, option, output_options, take
from rototrans.commands.reading import IMAGE_OPTIONS, image_options
from rototrans.files.folders import PICTURE_SUFFIX, files_under
from rototrans.files.names import naming, printable, short_names
from rototrans.files.outputs import output_folder
from rototrans.runtime.atomic import atomic
from rototrans.runtime.errors import InputError
from rototrans.runtime.parallel import Comm, Serial, communicator, on_root, together
from rototrans.runtime.progress import Progress, silent

if TYPE_CHECKING:
    from rototrans.files.pixels import Picture

SOME_FAILED = 3  # the exit status


class Product(NamedTuple):
    """What a command makes of one image."""

    result: Any  # for the picture
    summary: str
    write: Callable[[Path, int], None]  # given the image's path and its bits


Work = Callable[["Picture", Comm, Progress], Product]

batch_options = group(
    click.argument("images", type=PATH, nargs=-1, required=True),
    output_options,
    option("format", "Of the images in a folder.", kind=click.Choice(["tif", "png"], False)),
    option("bits", "8, 16, or for TIFF 32, which are floats.", kind=int),
    option("picture", "Draw each image before and after.", True),
    option("within", "Work only within this mask, or this folder's masks in order.", kind=PATH),
    image_options,
)


def for_each_image(
    work: Work, given: dict[str, Any], tag: str, suffix: str, also: Sequence[str] = ()
) -> None:
    """Write NAME.`tag``suffix` for each image, and its picture. Collective.

    `given` holds the `batch_options`. `also` are the endings of the other files that `work` writes.
    Ranks share the images; if there is only one, `work` gets them all.
    """
    from rototrans.commands.histogram import plain_warnings
    from rototrans.files.image_writer import bits_for
    from rototrans.files.pixels import Choice

    comm, choice = communicator(), Choice(**take(given, IMAGE_OPTIONS))
    files = on_root(comm, lambda: _files(given["images"]))
    masks = on_root(comm, lambda: _files([given["within"]])) if given["within"] else [None]
    if len(masks) not in (1, len(files)):
        raise InputError(
            f"within has {len(masks)} masks for {len(files)} images; give one for all, or one each"
        )
    output, names = _places(files, given["output"], tag, given["format"], suffix)
    bits = bits_for(names[0], given["bits"])
    endings = [*also, *[PICTURE_SUFFIX] * given["picture"]]
    every = [*names, *(Path(name).stem + ending for name in names for ending in endings)]
    inputs, alone = [*files, *filter(None, masks)], len(files) > 1
    reports = {}
    with (
        output_folder(output, every, overwrite=given["overwrite"], inputs=inputs) as out,
        plain_warnings(),
        progress_display() as progress,
    ):
        one = partial(_one, work, choice, bits, given["picture"])
        if not alone:
            reports[0] = True, one(files[0], masks[0], out.path, comm, progress)
        with together(comm, BaseException):
            for n in range(comm.rank, len(files) * alone, comm.size):
                progress("images", n, len(files))
                target, mask = out.folder / names[n], masks[n % len(masks)]
                try:
                    reports[n] = True, one(files[n], mask, target, Serial(), silent)
                except InputError as error:
                    reports[n] = False, f"error: {error}"
        reports = {n: report for share in comm.allgather(reports) for n, report in share.items()}
        for _, (done, text) in sorted(reports.items()):
            say(printable(text), error=not done)
        if not (written := sum(done for done, _ in reports.values())):
            raise InputError(f"none of the {len(files)} images could be used")
    say(f"wrote {written} images in {out.folder}" if alone else f"wrote {out.path}")
    click.get_current_context().exit(SOME_FAILED * (written < len(files)))


def _one(
    work: Work,
    choice: Any,
    bits: int,
    drawn: bool,
    file: str,
    mask: str | None,
    target: Path,
    comm: Comm,
    progress: Progress,
) -> str:
    """Read, work on and write one image, and return the line that says so. Collective."""
    from rototrans.files.images import load_picture
    from rototrans.histogram.detect import masked

    with together(comm):
        picture = load_picture(file, choice)
    with naming(file):
        product = work(picture := masked(picture, mask), comm, progress)

    def write() -> None:
        product.write(target, bits)
        if drawn:
            from rototrans.figures.lines import before_and_after

            figure = before_and_after(picture, product.result, printable(Path(file).name))
            with atomic(target.with_name(target.stem + PICTURE_SUFFIX)) as draft:
                figure.savefig(draft, dpi=110, pil_kwargs={"compress_level": 2})

    on_root(comm, write)
    return f"{file}: {'; '.join(filter(None, [product.summary, picture.note]))}"


def _files(paths: Sequence[Path]) -> list[str]:
    """The images that files, folders and patterns stand for, each once."""
    from rototrans.files.images import IMAGE_SUFFIXES, UNREAD_SUFFIXES

    files: dict[str, str] = {}
    for path in map(os.path.expanduser, paths):
        found = (
            [path]
            if os.path.isfile(path)
            else [
                file
                for file in files_under(path)
                if file.lower().endswith(IMAGE_SUFFIXES + UNREAD_SUFFIXES)
            ]
        )
        if not found:
            raise InputError(f"{path}: no images here; looked for {', '.join(IMAGE_SUFFIXES)}")
        files |= {os.path.abspath(file): file for file in found}
    return list(files.values())


def _places(
    files: list[str], output: Path | None, tag: str, kind: str | None, suffix: str
) -> tuple[Path | None, list[str]]:
    """The folder, and the name in it of each image's result."""
    from rototrans.files.images import IMAGE_SUFFIXES

    if output and output.suffix.lower() in IMAGE_SUFFIXES and not output.is_dir():
        if len(files) > 1:
            raise InputError(
                f"{output} is one file, but there are {len(files)} images; give -o a folder"
            )
        if kind and not output.suffix.lower().startswith(f".{kind}"):
            raise InputError(f"{output} is not a {kind} file; change -o, or leave out --format")
        return output.parent, [output.name]
    whole = [name.replace("/", "-") for name in short_names(files)]
    stems = [os.path.splitext(name)[0] for name in whole]
    if len({stem.lower() for stem in stems}) < len(stems):
        stems = whole
    if len({stem.lower() for stem in stems}) < len(stems):
        stems = [f"{n}-{name}" for n, name in enumerate(whole)]
    return output, [f"{stem}.{tag}{f'.{kind}' if kind else suffix}" for stem in stems]
