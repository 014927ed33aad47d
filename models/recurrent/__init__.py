"""The recurrent family: a small network that masks a 20 ms STFT."""
