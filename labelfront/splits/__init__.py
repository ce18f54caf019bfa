"""Which rows are held out together: folds, hold-outs, and the groups that they keep whole."""
