"""The multi-layered random forests of Riday, Bhargava, Hahnloser and Liu (2016), run live."""
