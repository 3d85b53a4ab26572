"""`python -m robot_bringup` is the `rovuno` command."""

from robot_bringup.cli.main import main

main()
