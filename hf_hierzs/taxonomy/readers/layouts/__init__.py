"""One reader for each layout. A reader takes what `detect` found and returns entries; it does not guess."""
