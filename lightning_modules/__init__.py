"""Methods, the networks they train, and the saved form of a trained model."""
