"""The speech probability: whether the first source leads, and whether anyone talks at all."""

from voxsieve.models.forest.wiring import Plane, Wiring
from voxsieve.streaming.spectra import MEAN_LEVEL, STEPS_PER_DB

QUIET_LEVELS = 50  # Added to a frame's weight, so that a frame with no loud unit is not speech.
VOICE_BINS = (20, 218)  # 300 to 3,400 Hz.
SWING_FRAMES = 24  # A syllable or two.
STEADY_DB, SWINGING_DB = 1.5, 3  # Steady noise of any colour mostly swings by 1 to 2 dB.


def wire_probability(graph: Wiring, mask: str, level: Plane, late: int) -> str:
    """The first source's share of the units above the recent mean level, unless all is steady."""
    above = graph.node("Sub", *graph.recall(level, [late]), graph.floats(MEAN_LEVEL))
    weights = graph.node("Relu", above)
    kept = graph.reduce("ReduceSum", graph.node("Round", graph.node("Mul", mask, weights)))
    total = graph.node("Add", graph.reduce("ReduceSum", weights), graph.floats(QUIET_LEVELS))
    share = graph.node("Mul", graph.node("Div", kept, total), _wire_swing(graph, level))
    return graph.node("Squeeze", share, graph.constant([-1]), output="speech_probability")


def _wire_swing(graph: Wiring, level: Plane) -> str:
    """From 0 to 1. Levelling makes room tone as loud as speech, but it cannot make it move."""
    total = graph.reduce("ReduceSum", graph.slice(level.name, *VOICE_BINS))
    recent = graph.join(*graph.recall(Plane(total, 1), range(0, SWING_FRAMES, 2)))
    # Silence, and the time before the stream began, would otherwise pass for a swing.
    heard = graph.node("Where", graph.node("Greater", recent, graph.floats(0)), recent, total)
    swing = graph.node("Sub", graph.reduce("ReduceMax", heard), graph.reduce("ReduceMin", heard))
    per_db = STEPS_PER_DB * (VOICE_BINS[1] - VOICE_BINS[0])
    excess = graph.node("Sub", swing, graph.floats(STEADY_DB * per_db))
    ramp = graph.node("Div", excess, graph.floats((SWINGING_DB - STEADY_DB) * per_db))
    return graph.node("Clip", ramp, graph.floats(0), graph.floats(1))
