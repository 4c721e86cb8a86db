#!/usr/bin/env python3
from giftroom.cli import main

if __name__ == "__main__":
    main()
