"""The frameworks that compute gradients. Each is imported only when it is chosen."""
