"""Runs a model's ONNX graph: unit features and state in, a mask and new state out."""

import os
import threading
from contextlib import suppress

import numpy as np
import onnxruntime

from voxsieve.streaming.arrays import Floats
from voxsieve.streaming.errors import InputError
from voxsieve.streaming.one_frame import for_one_frame

INPUTS = ["features", "state"]
OUTPUTS = ["mask", "speech_probability", "next_state"]
MAX_STATE_SIZE = 1 << 22
TRIAL_SECONDS = 10.0  # For six frames, which take any real model a few milliseconds.


class Classifier:
    """One session, which any number of threads may run at once."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Streams are the unit of parallel work, and an idle thread pool spins.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # The graphs are fused by hand. The optimiser's rewrites of them cost a quarter more time.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_reuse = False  # Tracking reuse costs more than these small buffers do.
        options.log_severity_level = 4  # Failures are raised, with their cause.
        # A graph may name files for its weights, which would be read from the working folder.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        try:
            # The fallback would only try the processor again, and say so on standard output.
            self._session = onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], enable_fallback=False
            )
            self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
            self._shapes = {port.name: port.shape for port in self._session.get_inputs()}
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            if os.devnull in str(error):
                raise InputError("it keeps weights in another file. Save it whole.") from error
            raise InputError(f"ONNX Runtime cannot load it ({_cause(error)}).") from error
        self._graph, self._one_frame = graph, self._session

    @property
    def state_size(self) -> int:
        match self._shapes.get("state"):
            case [_, int(size)] if size <= MAX_STATE_SIZE:
                return size
        raise InputError(f"it has no input `state` of up to {MAX_STATE_SIZE} values a stream.")

    def predict(self, features: Floats, state: Floats) -> tuple[Floats, Floats]:
        """Return a `(frames, streams, size)` mask and `(frames, streams)` probabilities."""
        session = self._one_frame if len(features) == 1 else self._session
        mask, probability, state[...] = session.run(OUTPUTS, {"features": features, "state": state})
        return mask, probability

    def check(self, feature_count: int, channels: int, mask_size: int) -> None:
        """Refuse a graph that does not fit the engine, before compiled loops trust its shapes."""
        features = np.zeros((3, 2, feature_count, channels), np.float32)
        state = np.zeros((2, self.state_size), np.float32)
        trial = onnxruntime.RunOptions()
        deadline = threading.Timer(TRIAL_SECONDS, setattr, (trial, "terminate", True))
        deadline.start()
        try:
            outputs = self._session.run(OUTPUTS, {"features": features, "state": state}, trial)
            self._specialize(features[:1].shape, state.shape, trial)
        except Exception as error:
            cause = f"it takes over {TRIAL_SECONDS:g} s" if trial.terminate else _cause(error)
            raise InputError(f"its graph does not run ({cause}).") from error
        finally:
            deadline.cancel()
            deadline.join()
        shapes = [getattr(output, "shape", None) for output in outputs]
        if shapes != [(3, 2, mask_size), (3, 2), state.shape] or outputs[0].dtype != np.float32:
            raise InputError("its graph does not return one mask and probability per frame.")
        if not all(np.isfinite(output).all() for output in outputs[:2]):
            raise InputError("its graph returns NaN or infinity.")

    def _specialize(self, features: tuple[int, ...], state: tuple[int, ...], trial: object) -> None:
        """Take a cheaper graph for steps of one frame, if there is one that gives the same bits."""
        noise = np.random.default_rng(0).random
        inputs = {"features": noise(features, np.float32), "state": noise(state, np.float32)}
        with suppress(Exception):  # The graph as it was written serves just as well.
            if graph := for_one_frame(self._graph):
                session = Classifier(graph)._session
                results = [own.run(OUTPUTS, inputs, trial) for own in (session, self._session)]
                if all(map(np.array_equal, *results, strict=True)):
                    self._one_frame = session


def _cause(error: Exception) -> str:
    return " ".join(str(error).rpartition(" : ")[2].split()).rstrip(".")
