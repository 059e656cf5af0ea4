"""Grading readers' saved notebooks."""
