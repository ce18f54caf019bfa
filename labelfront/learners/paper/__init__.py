"""The linear classifier of the vMF-EDA paper (Ajimakin and Devi, GECCO 2021)."""
