from smallnet.cli import main

main()
