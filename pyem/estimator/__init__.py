"""What the estimators share: scikit-learn's protocol, and fitted attributes."""
