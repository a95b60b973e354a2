"""The window. Installed as `audit_engine.gui`, so imports within it are relative."""
