"""Label trainers and fitness shards, on Ray."""
