"""``python -m psychotext``."""

from psychotext.cli import main

main(prog_name="psychotext")
