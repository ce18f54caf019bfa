"""Reading labels: which columns hold them, in what form, and each row's truth."""
