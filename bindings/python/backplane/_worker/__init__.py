"""The process that the command `gradcheck` starts to list or to check Python functions."""
