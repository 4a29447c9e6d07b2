"""Results as text, Markdown, HTML, SARIF and JUnit."""
