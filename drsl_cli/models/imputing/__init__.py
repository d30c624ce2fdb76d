"""Multiple imputation for any family: a model's draws, corrected by the table at hand and varied by doubt."""
