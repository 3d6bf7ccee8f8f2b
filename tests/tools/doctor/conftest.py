from launch_support import doctor  # noqa: F401
