"""The commands of `ccd`. Each imports what it needs, so that the light ones start quickly."""
