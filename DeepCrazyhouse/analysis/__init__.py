"""Is it learning, and what should change? Snapshots, sweeps, plots and the report."""
