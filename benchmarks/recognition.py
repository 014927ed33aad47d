"""Whisper's word errors on transcribed speech, before and after cleaning."""

from functools import cache
from itertools import zip_longest

import numpy as np
from sounds import mix, read
from systems import remembered

from voxsieve.models.corpus import SAMPLE_RATE
from voxsieve.models.pairs import Pair

WHISPER = "openai/whisper-base"
TALKERS = ["237", "1320", "4446", "7127", "8230", "8463"]  # The rest of test-clean is trained on.
WINDOW_SAMPLES = 30 * SAMPLE_RATE  # Whisper takes as long for any less.
WINDOWS = 16
MOST_TOKENS = 200  # Half as many again as a window holds, which cuts short a stuck transcript.
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def read_passages(librispeech):
    """Return `(talker, speech, text)` for windows of whole sentences. The talkers take turns."""
    by_talker = [_pack(talker, librispeech / name) for talker, name in enumerate(TALKERS)]
    return [passage for turn in zip_longest(*by_talker) for passage in turn if passage][:WINDOWS]


def _pack(talker, folder):
    passages, speech, words = [], np.zeros(0, np.float32), []
    for transcript in sorted(folder.rglob("*.trans.txt")):
        for line in transcript.read_text().splitlines():
            name, text = line.split(" ", 1)
            sentence = read(transcript.with_name(f"{name}.flac"))
            if len(speech) + len(sentence) <= WINDOW_SAMPLES:
                speech, words = np.concatenate([speech, sentence]), [*words, text]
            if len(speech) > 0.88 * WINDOW_SAMPLES:
                passages.append((talker, speech, " ".join(words)))
                speech, words = speech[:0], []
            if len(passages) * len(TALKERS) >= WINDOWS:
                return passages
    return passages


def build(passages, sounds, snr_db):
    """Each passage meets the same noise at every ratio."""
    pairs = []
    for turn, (talker, speech, text) in enumerate(passages):
        noise = sounds.everyday(turn, talker, len(speech), np.random.default_rng(turn))
        clean, noisy = mix(speech, noise, snr_db or 0)
        pairs.append(Pair(text, clean, clean if snr_db is None else noisy, SAMPLE_RATE))
    return pairs


def word_errors(system, pairs, cache):
    """Return `(errors, words)` for each window. A pair's name is its text."""
    import jiwer

    def transcribe(outputs):
        return [_transcribe(output, cache) for output in outputs]

    normalize = _processor().tokenizer.normalize
    rows = []
    for pair in pairs:
        [heard] = remembered(cache / "recognition", system, [pair], transcribe)
        edits = jiwer.process_words(normalize(pair.name), normalize(heard))
        words = len(edits.references[0])
        # A transcript that loops has no bound, and one would outweigh all the other windows.
        rows.append((min(edits.substitutions + edits.deletions + edits.insertions, words), words))
    return np.array(rows)


def _transcribe(audio, cache):
    import ctranslate2

    features = _processor()(audio, sampling_rate=SAMPLE_RATE, return_tensors="np").input_features
    [result] = _whisper(cache / "whisper").generate(
        ctranslate2.StorageView.from_array(np.ascontiguousarray(features)),
        [PROMPT],
        beam_size=1,
        max_length=2 * MOST_TOKENS,  # It allows half of this.
    )
    return _processor().decode(
        result.sequences_ids[0], skip_special_tokens=True, clean_up_tokenization_spaces=False
    )


@cache
def _processor():
    from transformers import WhisperProcessor

    return WhisperProcessor.from_pretrained(WHISPER)


@cache
def _whisper(folder):
    import ctranslate2

    if not folder.exists():
        ctranslate2.converters.TransformersConverter(WHISPER).convert(folder, quantization="int8")
    return ctranslate2.models.Whisper(str(folder), intra_threads=1)
