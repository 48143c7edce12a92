"""What every back end shares: the request, entry, launch, calling convention and result."""
