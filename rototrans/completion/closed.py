"""The former home of `closed_contours`."""

from rototrans.completion.finding import closed_contours as closed_contours
