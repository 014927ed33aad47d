"""Reading and writing audio files. The engine never imports this."""
