"""From a file with numbered features to rows of features and labels."""
