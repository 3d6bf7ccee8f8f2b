"""What people run: the command line and all behind it. None of it loads in a production server."""
