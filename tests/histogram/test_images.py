"""Image files, written by other libraries and read back."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import rototrans as rt

DEEP = np.random.default_rng(0).integers(1, 65536, (12, 17, 4)).astype(np.uint16)
SHALLOW = (DEEP >> 8).astype(np.uint8) | 1
LUMA = np.array([0.299, 0.587, 0.114])


def pillow(array, kind, **options):
    stored = io.BytesIO()
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(
        stored, kind, **options
    )
    return stored.getvalue()


def tiff(array, **options):
    tifffile.imwrite(stored := io.BytesIO(), array, **options)
    return stored.getvalue()


def npy(array):
    np.save(stored := io.BytesIO(), array)
    return stored.getvalue()


def png(array):
    return imagecodecs.png_encode(np.ascontiguousarray(array))


GREY, RGB = DEEP[..., 0], DEEP[..., :3]
PALETTE = Image.fromarray(SHALLOW[..., :3]).quantize(16)
COLOURS = np.random.default_rng(1).integers(0, 65536, (3, 256)).astype(np.uint16)
INK = (1 - RGB / 65535) * (1 - DEEP[..., 3:] / 65535) @ LUMA
FILES = {
    "grey16.png": (png(GREY), GREY / 65535),
    "rgb16.png": (png(RGB), RGB @ LUMA / 65535),
    "rgba16.PNG": (png(DEEP), RGB @ LUMA / 65535),
    "grey-alpha16.png": (png(DEEP[..., :2]), GREY / 65535),
    "palette.png": (pillow(PALETTE, "PNG"), np.asarray(PALETTE.convert("RGB")) @ LUMA / 255),
    "palette.gif": (pillow(PALETTE, "GIF"), np.asarray(PALETTE.convert("RGB")) @ LUMA / 255),
    "bits.png": (pillow(GREY > 30000, "PNG"), GREY > 30000),
    "bits.pbm": (pillow(GREY > 30000, "PPM"), GREY > 30000),
    "bits.tif": (pillow(GREY > 30000, "TIFF", compression="group4"), GREY > 30000),
    "really-png.jpg": (png(GREY), GREY / 65535),
    "rgb.bmp": (pillow(SHALLOW[..., :3], "BMP"), SHALLOW[..., :3] @ LUMA / 255),
    "rgba.webp": (pillow(SHALLOW, "WEBP", lossless=True), SHALLOW[..., :3] @ LUMA / 255),
    "big-endian.tif": (tiff(GREY, byteorder=">", compression="lzw"), GREY / 65535),
    "tiled.tif": (tiff(RGB, tile=(16, 16), bigtiff=True), RGB @ LUMA / 65535),
    "planar.tif": (
        tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"),
        RGB @ LUMA / 65535,
    ),
    "12-bit.tif": (tiff(GREY >> 4, bitspersample=12), (GREY >> 4) / 4095),
    "float.tif": (tiff(GREY / 7 - 9), GREY / 7 - 9),
    "negative.tif": (tiff(GREY, photometric="miniswhite"), 1 - GREY / 65535),
    "cmyk.tif": (tiff(DEEP, photometric="separated"), INK),
    "palette.tif": (
        tiff(SHALLOW[..., 0], colormap=COLOURS),
        COLOURS.T[SHALLOW[..., 0]] @ LUMA / 65535,
    ),
    "premultiplied.tif": (
        tiff(np.dstack([RGB / 2**17, GREY * 0 + 0.5]), photometric="rgb", extrasamples=[1]),
        RGB @ LUMA / 2**16,
    ),
    "rgb16.ppm": (b"P6 17 12 65535\n" + RGB.astype(">u2").tobytes(), RGB @ LUMA / 65535),
    "plain.pgm": (
        b"P2\n# 1 2\n17 12\n4095\n" + " ".join(map(str, GREY.ravel() >> 4)).encode(),
        (GREY >> 4) / 4095,
    ),
    "float.npy": (npy(np.asfortranarray(GREY / 3)), GREY / 3),
}


def read(folder, name, data):
    (folder / name).write_bytes(data)
    return rt.read_image(folder / name)


@pytest.mark.parametrize("name", FILES)
def test_files_keep_their_depth(tmp_path, name):
    data, expected = FILES[name]
    np.testing.assert_allclose(read(tmp_path, name, data), expected, atol=1e-12)


def test_cmyk_jpeg_is_not_inverted(tmp_path):
    data = pillow(Image.new("CMYK", (16, 16), (255, 0, 0, 51)), "JPEG")
    np.testing.assert_allclose(read(tmp_path, "a.jpg", data), 0.8 * (0.587 + 0.114), atol=0.01)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_the_orientation_tag_is_applied(tmp_path, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = pillow(SHALLOW[..., :3], kind, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))) @ LUMA / 255
    np.testing.assert_allclose(read(tmp_path, "image", data), expected)


def test_transparent_pixels_are_nan(tmp_path):
    grey = SHALLOW[..., 0].copy()
    grey[3, 4] = 0
    for name, data in {
        "key.png": pillow(grey, "PNG", transparency=0),
        "key.gif": pillow(grey, "GIF", transparency=0),
        "alpha.tif": pillow(np.dstack([grey, 255 * (grey > 0)]).astype(np.uint8), "TIFF"),
    }.items():
        assert np.argwhere(np.isnan(read(tmp_path, name, data))).tolist() == [[3, 4]]


def test_van_haterens_border_makes_no_edges(tmp_path):
    image = np.full((1024, 1536), 2000, ">u2")
    image[0], image[:, :2], image[:, -2:] = 1800, 962, 962
    assert (read(tmp_path, "a.IMC", image.tobytes()) == 2000 / 65535).all()
    with pytest.raises(rt.InputError, match=r"b\.iml: 1,000 bytes.*truncated"):
        read(tmp_path, "b.iml", image.tobytes()[:1000])


def test_further_frames_are_reported(tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff(np.stack([GREY] * 5)))
    with pytest.warns(UserWarning, match="first of its 5 frames"):
        assert "first of its 5 frames" in rt.cooccurrence(tmp_path).sources[0].note


@pytest.mark.parametrize("name", [*FILES, "a.jpg"])
def test_truncated_files_are_refused(tmp_path, name):
    data = FILES[name][0] if name in FILES else pillow(SHALLOW[..., :3], "JPEG", quality=100)
    for length in (0, 9, 2 * len(data) // 3):
        with pytest.raises(rt.InputError, match=name):
            read(tmp_path, name, data[:length])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["rgb16.png", "tiled.tif", "plain.pgm", "rgb.bmp", "float.npy"])
@given(changes=st.dictionaries(st.integers(0, 150), st.integers(0, 255), max_size=3))
def test_a_damaged_file_gives_an_image_or_one_line(tmp_path_factory, name, changes):
    data = bytearray(FILES[name][0])
    for at, value in changes.items():
        data[at] = value
    try:
        assert read(tmp_path_factory.getbasetemp(), name, data).ndim == 2
    except rt.InputError as error:
        assert name in str(error)
        assert "\n" not in str(error)


@given(
    shape=st.tuples(st.integers(1, 9), st.integers(1, 9)),
    white=st.integers(1, 65535),
    seed=st.integers(0, 99),
)
def test_any_pgm_round_trips(tmp_path_factory, shape, white, seed):
    values = np.random.default_rng(seed).integers(0, white + 1, shape)
    data = f"P5 {shape[1]} {shape[0]} {white}\n".encode()
    data += values.astype(">u2" if white > 255 else "u1").tobytes()
    assert np.array_equal(read(tmp_path_factory.getbasetemp(), "a.pgm", data), values / white)


def test_a_huge_image_is_refused_from_its_header(tmp_path):
    bmp = bytearray(FILES["rgb.bmp"][0])
    bmp[18:26] = struct.pack("<ii", 50_000, 50_000)
    for name, data in {"a.pgm": b"P5 50000 50000 255\n", "a.bmp": bmp}.items():
        with pytest.raises(rt.LimitError, match=name):
            read(tmp_path, name, data)
