"""Each module here has a Typer `app`, and imports what is slow inside its commands."""
