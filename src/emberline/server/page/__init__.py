"""What the page in ../ui is served by, and asks. Its routes under /internal may change."""
