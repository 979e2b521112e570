"""Location, download and verification of the files of a dataset."""
