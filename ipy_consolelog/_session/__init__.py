"""Recording a kernel, terminal or script. The files here are what both of its processes share."""
