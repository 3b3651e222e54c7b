"""What an agent may ask: arguments in, a result out."""
