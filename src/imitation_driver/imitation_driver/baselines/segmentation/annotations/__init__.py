"""Reads floor annotations: LabelMe files, and mask images."""
