"""What sessions and jobs share in the user's process: its shell, its settings, our warnings."""
