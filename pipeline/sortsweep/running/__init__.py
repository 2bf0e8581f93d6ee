"""The only part that knows Ray and Optuna. Its modules import them, so import those late."""
