"""From a file with named columns to rows of features and labels."""
