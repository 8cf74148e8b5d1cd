"""Image reading, oriented edges and their co-occurrence counts."""
