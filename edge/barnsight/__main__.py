from barnsight.cli import main

main()
