"""What a network sees and says: input layouts and policy indices. One encoder serves training and play."""
