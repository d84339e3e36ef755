"""From a folder as the user has it to a new project."""
