"""A loaded model: immutable, shared between threads, and the source of streams."""

from functools import lru_cache, partial

from voxsieve.streaming.classifier import Classifier
from voxsieve.streaming.engine import Engine
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.shaping import floor_for
from voxsieve.streaming.spec import METADATA_KEY, Spec, checked_rate
from voxsieve.streaming.stream import Stream, delay_ms

RATES_KEPT = 32  # Clients choose the rate, so the cache of engines has a bound.
MAX_STREAM_MB = 64  # Of state, for each channel. Sizes that are each in range can multiply to 400.


class Model:
    """A model, made from the bytes of its ONNX file. `voxsieve.load` reads one."""

    def __init__(self, graph: bytes) -> None:
        self.graph = graph
        classifier = Classifier(graph)
        if METADATA_KEY not in classifier.metadata:
            raise InputError("it is an ONNX file, but not a voxsieve model.")
        self.spec = Spec.from_json(classifier.metadata[METADATA_KEY])
        floor_for(self.spec.max_reduction_db)
        self.engine_for = lru_cache(RATES_KEPT)(partial(_bounded_engine, self.spec, classifier))
        native = self.engine_for(self.spec.sample_rate)
        filterbank = native.filterbank
        classifier.check(native.features.count, filterbank.channels, filterbank.mask_size)

    @property
    def delay_ms(self) -> float:
        """How late a stream is at the model's own rate, for chunks of any size."""
        return delay_ms(self.spec)

    def stream(
        self, sample_rate: int, *, max_reduction_db: float | None = None, whole_frames: bool = False
    ) -> Stream:
        """Open a stream.

        Args:
            sample_rate: Of the audio, from 8,000 to 192,000 Hz.
            max_reduction_db: The most that any sound is turned down. Zero returns the input,
                `math.inf` sets no limit, and None takes the model's default.
            whole_frames: Take only multiples of `hop_samples`, and be a hop less late.
        """
        engine = self.engine_for(checked_rate(sample_rate))
        if max_reduction_db is None:
            max_reduction_db = self.spec.max_reduction_db
        return Stream(engine, max_reduction_db, whole_frames)


def _bounded_engine(spec: Spec, classifier: Classifier, sample_rate: int) -> Engine:
    engine = Engine(spec, classifier, sample_rate)
    if (megabytes := 4 * engine.state_size / 1e6) > MAX_STREAM_MB:
        raise InputError(
            f"at {sample_rate} Hz a stream of this model would hold {megabytes:.0f} MB, and the "
            f"limit is {MAX_STREAM_MB}. It needs a shorter window or look-ahead."
        )
    return engine
