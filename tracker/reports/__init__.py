"""Results as text, Markdown and JUnit."""
