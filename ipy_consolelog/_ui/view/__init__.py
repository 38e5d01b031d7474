"""What the viewer is made of and what it reads, shared by the server and the widget."""
