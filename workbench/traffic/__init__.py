"""What one workgroup touched in memory, and what that costs."""
