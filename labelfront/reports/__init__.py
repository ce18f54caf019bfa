"""What training leaves behind: metrics, artifacts and charts."""
