"""The main window, its menus and the ways to open a project."""
