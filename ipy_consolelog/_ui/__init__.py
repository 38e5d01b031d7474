"""What users see: the magic, the CLI, the widget and the server routes."""
