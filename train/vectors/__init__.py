"""The vectors of a frozen trunk: each is computed once, and kept under all that shaped it."""
