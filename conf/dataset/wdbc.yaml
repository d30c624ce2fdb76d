# Breast Cancer Wisconsin, Diagnostic (Wolberg et al.; UCI, CC BY 4.0): the 30 features that scikit-learn ships.
name: wdbc
kind: wdbc
