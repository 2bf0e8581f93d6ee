"""Show the records in MLflow. No other package imports MLflow."""
