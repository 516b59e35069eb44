"""Plain ``nn.Module`` layers that the models are made of."""
