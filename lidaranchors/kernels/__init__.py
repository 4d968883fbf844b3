"""Compiled loops. They trust their input: the public functions above them check it."""
