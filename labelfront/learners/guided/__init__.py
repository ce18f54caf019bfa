"""The guided search: the vMF-EDA over blends of convex fits."""
