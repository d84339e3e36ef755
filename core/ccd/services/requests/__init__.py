"""What the window, the commands and the API can ask for, and what they get back."""
