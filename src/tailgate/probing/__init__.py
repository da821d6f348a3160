"""Cases put to a system, and files of outputs that exist already."""
