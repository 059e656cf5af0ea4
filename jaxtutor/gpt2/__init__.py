"""The language model that chapter 20 builds, and that the `generate` benchmark times."""
