"""Data types, configuration, topics, components and bags that all Rovuno packages share."""
