from giftroom.cli import main

main()
