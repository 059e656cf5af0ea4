"""All that a reader stores: how it is read, written, backed up and kept through an upgrade."""
