from toolgraft.cli import main

main()
