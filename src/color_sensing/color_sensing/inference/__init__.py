"""Classification of single readings and of reading streams."""
