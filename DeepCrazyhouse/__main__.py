from DeepCrazyhouse.cli.main import main

main()
