"""Icons, the style sheet and detector presets."""
