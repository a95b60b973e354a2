VERSION = "0.5.0"


def is_before_0_5(version: object) -> bool:
    """Return whether a result is from a release that read 8 bits, and saved no checksums."""
    return version in ("0.1.0", "0.2.0", "0.3.0", "0.4.0")
