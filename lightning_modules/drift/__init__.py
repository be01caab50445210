"""Methods that adapt a trained model month by month. Only those that need a network import torch."""
