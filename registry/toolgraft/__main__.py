from toolgraft_tools.cli import main

main()
