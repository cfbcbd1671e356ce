from crazyengine.uci.main import main

main()
