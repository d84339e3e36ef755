"""Results as sentences and tables of text, for the commands and the window alike."""
