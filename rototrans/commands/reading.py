"""The options that say how an image or a table is to be read, for every command that takes one."""

from rototrans.commands.options import group, option, switch

IMAGE_OPTIONS = ("channel", "frame")
"""Keywords of `read_image`."""
image_options = group(
    option("channel", "Of each image: a number from 0, red, green or blue. Default: luma, or 0."),
    option("frame", "Which frame, page or slice of each image, from 0. Default: 0.", kind=int),
)

TABLE_OPTIONS = ("degrees", "y_down", "clockwise", "unit", "pixel_size")
"""Keywords of `as_points` and `read_sources`."""
table_options = group(
    option("degrees", "The tables' angles are in degrees.", False),
    switch("y_down", "The tables' y runs down the picture, as rows do."),
    option(
        "clockwise",
        "The tables' angles turn clockwise as the picture is seen. Default: from +x toward +y.",
        kind=bool,
    ),
    option("unit", "Of the tables' positions, such as nm, if their headers do not say."),
    option("pixel_size", 'The side of a pixel, such as "3 nm".'),
)
