"""Planning under [melts]: which melts to cast, and which coupons to cut from which."""
