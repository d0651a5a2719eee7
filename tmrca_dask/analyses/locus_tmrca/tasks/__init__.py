"""What workers compute: a module for each stage."""
