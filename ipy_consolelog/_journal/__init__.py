"""What every recorder shares: masking, stamping, writing, rotating and keeping the status."""
