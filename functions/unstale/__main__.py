from unstale.cli.main import main

main()
