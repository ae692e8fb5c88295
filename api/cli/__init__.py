"""The `conjugacy` command: a thin layer over the library."""
