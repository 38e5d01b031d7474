"""What differs by system. No other package asks which system it runs on."""
