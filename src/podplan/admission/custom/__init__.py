"""The admission of custom resources."""
