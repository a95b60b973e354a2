"""Every repair method against planted shortcuts, whose true effect is known."""
