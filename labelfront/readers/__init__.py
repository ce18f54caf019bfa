"""Reading users' files into blocks of rows."""
