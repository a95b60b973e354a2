from audit_engine.base.process import show_crashes

if __name__ == "__main__":
    show_crashes()  # First, since in a damaged installation the next import fails.
    from audit_engine.cli.main import main

    main()
