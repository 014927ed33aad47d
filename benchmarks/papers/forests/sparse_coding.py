"""The paper's first baseline: non-negative sparse coding under the generalised KL divergence."""

import numpy as np
from trials import spectrogram

ATOMS = 100  # For each source.
SPARSITY = 1.0
LEARNING_ROUNDS, CODING_ROUNDS = 50, 40
MASK_POWER = 2
TINY = np.float32(1e-9)


def learn(samples):
    """A source's `(atoms, bins)` dictionary. Atoms keep unit length, or shrinking would be free."""
    spectra = abs(spectrogram(samples))[::2] + TINY
    loudness = spectra.sum(axis=1, dtype=np.float64)
    atoms = np.random.default_rng(0).choice(spectra, ATOMS, False, loudness / loudness.sum())
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    codes = np.ones((len(spectra), ATOMS), np.float32)
    for _ in range(LEARNING_ROUNDS):
        codes = _improve(codes, atoms, spectra)
        up, down = codes.T @ (spectra / (codes @ atoms + TINY)), codes.sum(axis=0)[:, None]
        along_up, along_down = (atoms * (own * atoms).sum(axis=1)[:, None] for own in (up, down))
        atoms *= (up + along_down) / (down + along_up + TINY)
        atoms = atoms / np.linalg.norm(atoms, axis=1, keepdims=True) + TINY
    return atoms


def soft_mask(dictionaries, mixture):
    spectra, atoms = abs(spectrogram(mixture / mixture.std())), np.concatenate(dictionaries)
    codes = np.ones((len(spectra), len(atoms)), np.float32)
    for _ in range(CODING_ROUNDS):
        codes = _improve(codes, atoms, spectra)
    first, second = (
        (own @ dictionary) ** MASK_POWER
        for own, dictionary in zip(np.hsplit(codes, 2), dictionaries, strict=True)
    )
    return first / (first + second + TINY)


def _improve(codes, atoms, spectra):
    fit = (spectra / (codes @ atoms + TINY)) @ atoms.T
    return codes * fit / (atoms.sum(axis=1) + np.float32(SPARSITY)) + TINY
