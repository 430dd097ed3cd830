"""What two or more analyses compute."""
