"""Gmsh meshes of the box x circle: size fields, periodic faces, files."""
