from bigrade.cli import main

main()
