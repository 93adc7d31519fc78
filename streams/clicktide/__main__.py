from clicktide.cli import main

main()
