from redraft.interfaces.cli import main

main()
