"""Quick simulations in their hundreds of thousands, and the fitting of networks to them."""
