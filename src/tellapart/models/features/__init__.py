"""Images, encoders and the feature store."""
