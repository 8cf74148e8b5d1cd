"""Lines in images: orientation scores, enhancement, and the closing of gaps."""
