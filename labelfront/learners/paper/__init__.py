"""The vMF paper's search, over the weight vector itself."""
