"""Legal holds: placing, fencing and releasing them."""
