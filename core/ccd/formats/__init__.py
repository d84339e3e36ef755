"""Label files in; submissions and reports out."""
