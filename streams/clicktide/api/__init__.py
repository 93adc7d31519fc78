"""What `import clicktide` offers to Python programs."""
