"""The Qt application. It shows state and sends edits, and holds no algorithm."""
