from benchmarks.known_answer.command import main

if __name__ == "__main__":
    main()
