"""Reads the audio for a training run, and sets part of it aside for validation."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.ndimage
from numpy.typing import NDArray
from rich.progress import Progress

from voxsieve.models.corpus import SAMPLE_RATE, Clip, Corpus, list_recordings, read_clips
from voxsieve.models.mixing import BLOCK_SAMPLES, active_power, block_powers
from voxsieve.streaming.errors import InputError

HELD_OUT_SHARE = 0.04
MIN_HELD_OUT_SAMPLES = 2 * SAMPLE_RATE
MIN_SECONDS = 5
LONG_CLIP_SAMPLES = 10 * SAMPLE_RATE
LONGEST_PAUSE_BLOCKS = 150
PAUSE_DB, SILENCE_DB = 25, 70  # Below a clip's active level.


class Material(NamedTuple):
    speech: Corpus
    held_out_speech: Corpus
    noise: Corpus
    held_out_noise: Corpus
    rooms: Corpus | None

    @property
    def summary(self) -> str:
        speech, spared_speech, noise, spared_noise = (part.seconds / 60 for part in self[:4])
        return (
            f"{speech:.1f} minutes of speech and {noise:.1f} of noise, "
            f"with another {spared_speech:.1f} and {spared_noise:.1f} held out."
        )


def read_material(
    speech: Sequence[Path],
    noise: Sequence[Path],
    rooms: Sequence[Path],
    hold_out: Sequence[Path],
    progress: Progress,
    noise_may_talk: bool = False,
) -> Material:
    """Each path is one source: a file, or a folder."""
    voices, noises, responses, spared = (
        [[file.resolve() for file in list_recordings(path)] for path in paths]
        for paths in (speech, noise, rooms, hold_out)
    )
    voice_files, noise_files, held_out = (set().union(*lists) for lists in (voices, noises, spared))
    if both := voice_files & noise_files:
        raise InputError(f"{min(both)} is given both as speech and as noise.")
    if strays := held_out - voice_files - noise_files:
        raise InputError(f"{min(strays)} is to be held out, but is not in --speech or --noise.")
    task = progress.add_task("Reading", total=sum(map(len, voices + noises + responses)))
    read = partial(read_clips, advance=partial(progress.advance, task))
    echoes = [read(files) for files in responses]

    def read_talk(files: Sequence[Path]) -> list[Clip]:
        return [_shorten_pauses(clip) for clip in read(files)]

    material = Material(
        *_split("speech", voices, held_out, read_talk),
        *_split("noise", noises, held_out, read_talk if noise_may_talk else read),
        Corpus.of(echoes) if any(echoes) else None,
    )
    progress.remove_task(task)
    if _fingerprints(material.speech) & _fingerprints(material.noise):
        raise InputError("--speech and --noise hold copies of the same recording.")
    return material


def _split(
    kind: str,
    sources: Sequence[Sequence[Path]],
    held_out: Collection[Path],
    read: Callable[[Sequence[Path]], list[Clip]],
) -> tuple[Corpus, Corpus]:
    """Validation gets the held-out files, and the end of each source that has none.

    In a folder of talkers, the end is talkers that training never hears.
    """
    training, validation = [], []
    for files in sources:
        kept = read([file for file in files if file not in held_out])
        training.append(kept)
        are_few = len(kept) * HELD_OUT_SHARE < 1 and all(len(c) > LONG_CLIP_SAMPLES for c in kept)
        take = _take_each_end if kind == "noise" and are_few else _take_end
        validation.append(read([file for file in files if file in held_out]) or take(kept))
    every = [clip for clips in training + validation for clip in clips]
    seconds = sum(_near_sound(clip, SILENCE_DB).sum() for clip in every) / SAMPLE_RATE
    if seconds < MIN_SECONDS or not any(training):
        raise InputError(
            f"too little {kind}: {seconds:.1f} s that is not silent. Training needs at least "
            f"{MIN_SECONDS} s, and some that is not held out."
        )
    return Corpus.of(training), Corpus.of(validation)


def _fingerprints(corpus: Corpus) -> set[bytes]:
    """The samples around each clip's peak, which trimming its pauses and its end seldom moves."""
    peaks = ((clip, int(clip.argmax())) for clip in corpus.clips)
    return {clip[max(peak - 999, 0) : peak + 999].tobytes() for clip, peak in peaks}


def _shorten_pauses(clip: Clip) -> Clip:
    """A stretch of nothing but pause would be turned up, and learnt as speech."""
    return clip[_near_sound(clip, PAUSE_DB)]


def _near_sound(clip: Clip, range_db: float) -> NDArray[np.bool_]:
    """For each sample, whether it is within half the longest pause of a loud enough block."""
    samples = np.pad(clip.astype(np.float32), (0, -len(clip) % BLOCK_SAMPLES))
    loud = block_powers(samples) >= active_power(samples) * 10 ** (-range_db / 10)
    near = scipy.ndimage.maximum_filter1d(loud, LONGEST_PAUSE_BLOCKS)
    return np.repeat(near, BLOCK_SAMPLES)[: len(clip)]


def _take_each_end(clips: list[Clip]) -> list[Clip]:
    """Each of a few long noises is another place, and all should be scored."""
    alone = [[clip] for clip in clips]
    ends = [end for own in alone for end in _take_end(own)]
    clips[:] = [clip for own in alone for clip in own]
    return ends


def _take_end(clips: list[Clip]) -> list[Clip]:
    """Remove and return the end of a source."""
    total = sum(map(len, clips))
    wanted = min(max(int(total * HELD_OUT_SHARE), MIN_HELD_OUT_SAMPLES), total // 3)
    end: list[Clip] = []
    while wanted > 0:
        clip = clips.pop()
        if len(clip) > wanted:
            clips.append(clip[:-wanted])
        end.append(clip[-wanted:])
        wanted -= len(clip)
    return end
