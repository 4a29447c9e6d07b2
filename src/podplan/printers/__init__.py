"""Objects as clients see them: the documents and tables of the API, and what `kubectl get` and `describe` print."""
