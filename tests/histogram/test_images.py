"""Image files, written by other libraries and read back."""

import io
import struct
import zlib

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


def twelve_bits(array):
    """A TIFF of each value's high bits, which only a recent tifffile would pack itself."""
    bits = np.unpackbits(array.astype(">u2")[..., None].view(np.uint8), axis=2)[..., :12]
    stored = io.BytesIO(tiff(np.packbits(bits.reshape(len(array), -1), axis=1), metadata=None))
    with tifffile.TiffFile(stored) as file:
        file.pages[0].tags["ImageWidth"].overwrite(array.shape[1])
        file.pages[0].tags["BitsPerSample"].overwrite(12)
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
    "12-bit.tif": (twelve_bits(GREY), (GREY >> 4) / 4095),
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
    "32-bit.tif": (tiff(GREY.astype(np.uint32) << 9), GREY * 512.0),
    "colour.pfm": (b"PF\n17 12\n-1.0\n" + RGB[::-1].astype("<f4").tobytes(), RGB @ LUMA),
    "grey.pfm": (pillow(GREY.astype(np.float32), "PPM"), GREY),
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


@pytest.mark.parametrize("layout", [{}, {"tile": (16, 16)}], ids=["strips", "tiles"])
def test_a_tiff_with_too_few_pixels_is_not_filled_with_black(tmp_path, layout):
    pixels = np.full((16, 16), 200, np.uint8)
    short = iter([zlib.compress(pixels[:9].tobytes())])
    path = tmp_path / "short.tif"
    tifffile.imwrite(path, short, shape=(16, 16), dtype="u1", compression="zlib", **layout)
    with pytest.raises(rt.InputError, match=r"short.tif: damaged: truncated"):
        rt.read_image(path)
    assert tifffile.imread(path).shape == (16, 16)  # the user's own calls are left alone


def test_the_channels_of_a_cut_stack_are_not_taken_for_frames(tmp_path):
    path, stack = tmp_path / "stack.tif", np.ones((4, 2, 8, 8), np.uint8)
    tifffile.imwrite(path, stack, imagej=True, compression="zlib", metadata={"axes": "TCYX"})
    with tifffile.TiffFile(path) as file:
        end = file.pages[5].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(rt.InputError, match="fewer pages"):
        rt.read_image(path, frame=3, channel=0)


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


RAMP = np.arange(256, dtype=np.uint8).reshape(16, 16)
FIRE = np.array([np.interp(range(256), [0, 90, 170, 255], knots) for knots in np.eye(4)[1:]])


@pytest.mark.parametrize(
    "options",
    [
        {"colormap": COLOURS, "imagej": True},
        {"colormap": (255 * FIRE).astype(np.uint16) << 8, "metadata": None},
        {"colormap": (255 * FIRE).astype(np.uint16)},
        {"photometric": "miniswhite", "description": "ImageJ=1.54f\n", "metadata": None},
    ],
    ids=["ImageJ", "a ramp", "a ramp in 8 bits", "inverted"],
)
def test_a_display_table_is_not_data(tmp_path, options):
    assert np.array_equal(read(tmp_path, "a.tif", tiff(RAMP, **options)), RAMP / 255)


def test_a_palette_may_have_8_bits_and_its_indices_16(tmp_path):
    found = read(tmp_path, "a.tif", tiff(RAMP, colormap=COLOURS >> 8))
    np.testing.assert_allclose(found, (COLOURS >> 8).T[RAMP] @ LUMA / 255)
    deep = tiff(RAMP.astype(np.uint16), colormap=np.tile(COLOURS, 256))
    assert np.array_equal(read(tmp_path, "b.tif", deep), RAMP / 65535)


STACK = np.random.default_rng(2).integers(0, 256, (2, 7, 12, 17), np.uint8)


@pytest.mark.parametrize(
    "data",
    [
        tiff(STACK, imagej=True, metadata={"axes": "TCYX"}),
        tiff(STACK, imagej=True, truncate=True, metadata={"axes": "TCYX"}),
        tiff(STACK.swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"}),
        tiff(STACK, photometric="minisblack", planarconfig="separate", metadata=None),
        tiff(np.moveaxis(STACK, 1, 3), photometric="minisblack", planarconfig="contig"),
    ],
    ids=["ImageJ", "ImageJ, as over 4 GB", "OME", "planar", "interleaved"],
)
def test_a_channel_and_a_frame_can_be_chosen(tmp_path, data):
    with pytest.warns(UserWarning, match="first of its 2 frames.*first of its 7 channels"):
        assert np.array_equal(read(tmp_path, "a.tif", data), STACK[0, 0] / 255)
    for source in (tmp_path / "a.tif", np.moveaxis(STACK, 1, 3)):
        assert np.array_equal(rt.read_image(source, channel=4, frame=1), STACK[1, 4] / 255)
        with pytest.raises(rt.InputError, match="no channel 7; its channels are 0 to 6"):
            rt.read_image(source, channel=7, frame=0)
        with pytest.raises(rt.InputError, match="no frame 2; its frames are 0 to 1"):
            rt.read_image(source, frame=2)
    expected = rt.cooccurrence(STACK[1, 4]).counts
    assert np.array_equal(rt.cooccurrence(tmp_path, channel="4", frame=1).counts, expected)


@pytest.mark.parametrize("kind", ["GIF", "PNG", "TIFF"])
def test_a_frame_of_an_animation_can_be_chosen(tmp_path, kind):
    more = [Image.fromarray(frame) for frame in STACK[0, 1:]]
    (tmp_path / "a").write_bytes(pillow(STACK[0, 0], kind, save_all=True, append_images=more))
    np.testing.assert_allclose(rt.read_image(tmp_path / "a", frame=3), STACK[0, 3] / 255)


def test_a_colour_keeps_its_transparency(tmp_path):
    rgba = SHALLOW.copy()
    rgba[..., 3], rgba[2, 3, 3] = 255, 0
    (tmp_path / "a.png").write_bytes(png(rgba))
    expected = np.where(rgba[..., 3], rgba[..., 1] / 255, np.nan)
    np.testing.assert_array_equal(rt.read_image(tmp_path / "a.png", channel="Green"), expected)


@pytest.mark.parametrize("orientation", [1, 2, 6, 7])
def test_uncompressed_ycbcr_is_read(tmp_path, orientation):
    exif, image = Image.Exif(), Image.fromarray(SHALLOW[..., :3])
    exif[274] = orientation
    expected = read(tmp_path, "rgb.tif", pillow(image, "TIFF", exif=exif))
    found = read(tmp_path, "a.tif", pillow(image.convert("YCbCr"), "TIFF", exif=exif))
    np.testing.assert_allclose(found, expected, atol=0.01)


@pytest.mark.parametrize("bits", [8, 10, 12])
def test_avif_has_the_white_of_its_depth(tmp_path, bits):
    values = (RGB >> (16 - bits)).astype(np.uint8 if bits == 8 else np.uint16)
    data = imagecodecs.avif_encode(values, level=100, bitspersample=bits)
    np.testing.assert_allclose(
        read(tmp_path, "a.avif", data), values @ LUMA / (2**bits - 1), atol=0.01
    )
