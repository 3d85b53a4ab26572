"""The built-in backends: planar dynamics, a course raster and a ray-casting renderer."""
