"""What is inside messages, for the commands that read further than `analyze` does."""
