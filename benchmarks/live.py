"""The cost of one live stream of each model named, beside pyrnnoise, which `run` installs."""

import sys

import cost
from peers import RNNOISE

import voxsieve
from voxsieve.models import synthesis

SECONDS = 3


def case(model, audio):
    stream = model.stream(cost.SAMPLE_RATE)
    chunks = list(audio.reshape(-1, cost.SAMPLE_RATE // 100)[: 100 * SECONDS])
    return lambda: lambda: [stream.process(chunk) for chunk in chunks], len(chunks)


def main():
    audio = synthesis.speech(10, cost.SAMPLE_RATE) + synthesis.noise(10, cost.SAMPLE_RATE)
    cases = {name: case(voxsieve.load(name), audio) for name in sys.argv[1:]}
    times = cost.measure({"pyrnnoise": cost.peer_case(RNNOISE, audio), **cases})
    for name, microseconds in times.items():
        ratio = microseconds / times["pyrnnoise"]
        print(f"{name}: {microseconds:.0f} µs for 10 ms, {ratio:.1f} times pyrnnoise")


if __name__ == "__main__":
    main()
