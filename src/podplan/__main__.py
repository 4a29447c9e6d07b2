from podplan.cli import main

main()
