"""What prediction needs: the model file, a row's values, views and scoring."""
