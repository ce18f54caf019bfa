"""Per label, a linear model, a kernel model or their blend."""
