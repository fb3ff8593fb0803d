"""Checks that the input is what it claims to be, and the reasons why nothing was found."""
