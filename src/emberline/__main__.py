"""`python -m emberline`."""

from emberline.cli import main

main(prog_name="emberline")
