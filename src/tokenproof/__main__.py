from tokenproof._cli import main

main()
