"""What a fitted model can be asked beyond a score: outliers, drift, predictions and conditionals."""
