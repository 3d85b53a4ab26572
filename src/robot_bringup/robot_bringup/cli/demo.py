"""`rovuno demo`."""

import typer

app = typer.Typer()


@app.command("demo", epilog="Example: rovuno demo")
def run_demo() -> None:
    """Drive a simulated tape course and then a corridor, and save the results in runs/."""
    from robot_bringup import demo

    raise typer.Exit(0 if demo.run_demo() else 1)
