"""The `rovuno` command. Commands import their dependencies on demand, so that --help is fast."""
