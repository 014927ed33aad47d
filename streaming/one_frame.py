"""Rewrites a graph for steps of one frame, where starting a `Scan` costs far more than its body.

Each `Scan` becomes its body, run once. The axis of frames stays on the values, and broadcasts.
That is right for the elementwise recurrences that voxsieve exports, so a caller checks the result.
"""

from voxsieve.streaming.protobuf import Message, number, parse, serialize, sized

# Fields of onnx.proto.
_MODEL_GRAPH = sized(7)
_GRAPH_NODE, _GRAPH_INPUT, _GRAPH_OUTPUT = sized(1), sized(11), sized(12)
_INPUT, _OUTPUT, _OPERATOR, _ATTRIBUTE = sized(1), sized(2), sized(4), sized(5)
_NAME, _INTEGER, _BODY, _INTEGERS, _TYPE = sized(1), number(3), sized(6), number(8), number(20)

_FRAME_AXIS = b"one_frame/axis"
_AXIS_VALUE = {_NAME: [b"value_ints"], _INTEGERS: [b"\0"], _TYPE: [b"\7"]}


def for_one_frame(model_file: bytes) -> bytes | None:
    """Return None if there is no `Scan`. Raise LookupError or ValueError for an unusual one."""
    model = parse(model_file)
    graph = parse(model[_MODEL_GRAPH][0])
    old = [parse(node) for node in graph[_GRAPH_NODE]]
    if not any(node[_OPERATOR] == [b"Scan"] for node in old):
        return None
    new = [_node(b"Constant", [], _FRAME_AXIS) | {_ATTRIBUTE: [serialize(_AXIS_VALUE)]}]
    for node in old:
        new += _inline(node) if node[_OPERATOR] == [b"Scan"] else [node]
    graph[_GRAPH_NODE] = [serialize(node) for node in new]
    return serialize(model | {_MODEL_GRAPH: [serialize(graph)]})


def _inline(scan: Message) -> list[Message]:
    attributes = {fields[_NAME][0]: fields for fields in map(parse, scan[_ATTRIBUTE])}
    body = parse(attributes[b"body"][_BODY][0])
    states = len(scan[_INPUT]) - attributes[b"num_scan_inputs"][_INTEGER][0][0]
    inputs, outputs = (
        [parse(port)[_NAME][0] for port in body[ports]] for ports in (_GRAPH_INPUT, _GRAPH_OUTPUT)
    )
    names = dict(zip(inputs, scan[_INPUT], strict=True))
    names |= zip(outputs[states:], scan[_OUTPUT][states:], strict=True)
    nodes = [parse(node) for node in body[_GRAPH_NODE]]
    for node in nodes:
        node[_INPUT] = [names.get(name, name) for name in node[_INPUT]]
        node[_OUTPUT] = [names.setdefault(n, scan[_OUTPUT][0] + b"/" + n) for n in node[_OUTPUT]]
    return nodes + [
        _node(b"Squeeze", [names[inner], _FRAME_AXIS], outer)
        for inner, outer in zip(outputs[:states], scan[_OUTPUT][:states], strict=True)
    ]


def _node(operator: bytes, inputs: list[bytes], output: bytes) -> Message:
    return {_INPUT: inputs, _OUTPUT: [output], _OPERATOR: [operator]}
