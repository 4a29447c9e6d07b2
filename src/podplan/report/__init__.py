"""Results as text, HTML, SARIF and JUnit."""
