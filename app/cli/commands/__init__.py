"""One module per command or command group; each exports a Typer app named `commands`."""
