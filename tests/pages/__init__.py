"""The reports and the live page, in Chromium. As a package, these tests share one browser."""
