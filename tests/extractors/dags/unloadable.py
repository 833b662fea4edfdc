raise ImportError("the driver is missing")
