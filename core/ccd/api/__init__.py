"""The classes behind `import ccd`."""
