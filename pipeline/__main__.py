from nextwatch.pipeline.cli import main

main()
