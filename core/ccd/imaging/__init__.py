"""From a file to pixel values, and from those to shades."""
