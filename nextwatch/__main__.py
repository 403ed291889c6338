from nextwatch.cli.main import main

main()
