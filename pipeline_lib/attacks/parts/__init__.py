"""What an attack is put together from. Each part is a plain function with keyword options."""
