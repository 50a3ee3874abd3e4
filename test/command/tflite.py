"""Builds, reads and runs TFLite files with LiteRT's own schema and interpreter."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from harness import graphir

TYPES = {
    "float32": "FLOAT32",
    "float16": "FLOAT16",
    "int8": "INT8",
    "uint8": "UINT8",
    "int16": "INT16",
    "int32": "INT32",
    "int64": "INT64",
    "bool": "BOOL",
}
OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
OPERATORS |= {-5: "GRU", -6: "RMS_NORM"}  # Circle's own.


def table(kind, /, **fields):
    result = getattr(schema, kind + "T")()
    for field, value in fields.items():
        assert hasattr(result, field), field
        setattr(result, field, value)
    return result


def quantisation(scale=0.5, zero_point=3):
    return table("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def ints(*numbers):
    return np.array(numbers, np.int32)


class Subgraph:
    def __init__(self, model, name):
        self.model = model
        self.index = len(model.subgraphs)
        self.table = table("SubGraph", name=name, tensors=[], inputs=[], outputs=[], operators=[])
        self.feeds = []
        model.subgraphs.append(self.table)

    def tensor(self, shape=(), dtype="float32", data=None, **fields):
        tensors = self.table.tensors
        fields.setdefault("name", f"t{len(tensors)}")
        fields.setdefault("type", getattr(schema.TensorType, TYPES[dtype]))
        if data is not None:
            fields["buffer"] = add_buffer(self.model, data)
        tensors.append(table("Tensor", shape=list(shape), **fields))
        return len(tensors) - 1

    def constant(self, array, **fields):
        array = np.asarray(array, np.float32 if isinstance(array, float) else None)
        return self.tensor(array.shape, array.dtype.name, array.tobytes(), **fields)

    def input(self, array, **fields):
        self.feeds.append(array)
        self.table.inputs.append(self.tensor(array.shape, array.dtype.name, **fields))
        return self.table.inputs[-1]

    def like(self, tensor):
        model = self.table.tensors[tensor]
        return self.tensor(model.shape, type=model.type)

    def op(self, name, inputs, outputs=None, options=None, version=1, **fields):
        """Adds an operator. By default it has one output, like its first input."""
        outputs = [self.like(inputs[0])] if outputs is None else outputs
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        self.model.operatorCodes.append(
            table(
                "OperatorCode",
                builtinCode=code,
                deprecatedBuiltinCode=min(code, 127),
                customCode=None if name.isupper() else name,
                version=version,
            )
        )
        if options:
            kind = type(options).__name__[:-1]
            union = "builtinOptions" if hasattr(schema.BuiltinOptions, kind) else "builtinOptions2"
            fields[union] = options
            fields[union + "Type"] = getattr(getattr(schema, "B" + union[1:]), kind)
        index = len(self.model.operatorCodes) - 1
        self.table.operators.append(
            table("Operator", opcodeIndex=index, inputs=inputs, outputs=outputs, **fields)
        )
        return outputs[0] if outputs else None

    def returns(self, *tensors):
        self.table.outputs = list(tensors)
        return self


def start():
    """A model and its first subgraph."""
    model = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
    return model, Subgraph(model, "main")


def add_buffer(model, data):
    model.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
    return len(model.buffers) - 1


def add_metadata(model, **entries):
    model.metadata = [
        table("Metadata", name=name, buffer=add_buffer(model, data))
        for name, data in entries.items()
    ]


def add_signature(model, key, graph):
    def side(tensors):
        return [table("TensorMap", name=f"{key}{i}", tensorIndex=i) for i in tensors]

    signature = table("SignatureDef", signatureKey=key, subgraphIndex=graph.index)
    signature.inputs, signature.outputs = side(graph.table.inputs), side(graph.table.outputs)
    model.signatureDefs = [*(model.signatureDefs or []), signature]


def pack(model, identifier=b"TFL3"):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), identifier)
    return bytes(builder.Output())


def save(model, path="in.tflite"):
    """As Circle if the name says so; the model must then avoid the fields that collide."""
    Path(path).write_bytes(pack(model, b"CIR0" if path.endswith(".circle") else b"TFL3"))
    return path


def load(path):
    return schema.ModelT.InitFromPackedBuf(Path(path).read_bytes())


def optimise(model, *arguments, output="out.tflite"):
    """Returns the result and the report."""
    done = graphir("opt", save(model), "-o", output, "--verify-each", *arguments)
    return load(output), done.stdout


def operators(model, index=0):
    """The name, version and table of each operator of a subgraph."""
    codes = [(model.operatorCodes[op.opcodeIndex], op) for op in model.subgraphs[index].operators]
    return [
        ((c.customCode or b"").decode() or OPERATORS[c.builtinCode], c.version, op)
        for c, op in codes
    ]


def names(model, index=0):
    return [name for name, _, _ in operators(model, index)]


def contents(path):
    """All that a file holds, with tensors, buffers and codes in the place of their indices."""
    model = load(path)

    def plain(item, graph=None):
        if isinstance(item, list | np.ndarray):
            return [plain(each, graph) for each in item]
        if not hasattr(item, "Pack"):
            return item
        if isinstance(item, schema.SignatureDefT):
            graph = model.subgraphs[item.subgraphIndex]
        graph = item if isinstance(item, schema.SubGraphT) else graph
        fields = {}
        for name, value in vars(item).items():
            if name in ("inputs", "outputs", "intermediates") and not hasattr(item, "signatureKey"):
                value = [graph.tensors[i] if i >= 0 else None for i in plain(value) or []]
            elif name in ("tensorIndex", "scales", "zeroPoints"):
                value = graph.tensors[value] if value >= 0 else None
            elif name == "buffer":
                value = model.buffers[value]
            elif name == "opcodeIndex":
                value = model.operatorCodes[value]
            elif name in ("tensors", "buffers", "operatorCodes"):
                continue
            fields[name] = plain(value, graph)
        return {name: value for name, value in fields.items() if value not in (None, [], b"")}

    return plain(model)


def run_in_litert(path, feeds, reference=False):
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    resolver = OpResolverType.BUILTIN_REF if reference else plain
    interpreter = Interpreter(model_path=path, experimental_op_resolver_type=resolver)
    details = interpreter.get_input_details()
    for detail, array in zip(details, feeds, strict=True):
        interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in zip(details, feeds, strict=True):
        interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()]


def run_often_in_litert(path, feeds, delegates=False):
    """Runs a model with one input on each of `feeds`, and gives its first output each time."""
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    resolver = OpResolverType.AUTO if delegates else plain
    interpreter = Interpreter(model_path=path, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    results = []
    for feed in feeds:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], feed)
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return results


def save_feeds(graph):
    inputs = [graph.table.tensors[i].name for i in graph.table.inputs]
    np.savez("in.npz", **dict(zip(inputs, graph.feeds, strict=True)))
    return "--inputs", "in.npz", "-o", "out.npz"


def run_in_graphir(path, graph):
    graphir("run", path, *save_feeds(graph))
    with np.load("out.npz") as outputs:
        return [outputs[graph.table.tensors[i].name] for i in graph.table.outputs]


def assert_close(actual, expected, tolerance=1e-5):
    """The default allows for float32's rounding in sums of a few dozen terms."""
    for a, b in zip(actual, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


def counting_loop(model, main, x):
    """Adds a WHILE that doubles `x` three times."""
    condition, body = Subgraph(model, "condition"), Subgraph(model, "body")
    like = np.zeros(main.table.tensors[x].shape, np.float32)
    i, _ = condition.input(np.int32(0)), condition.input(like)
    limit = condition.constant(np.int32(3))
    condition.returns(condition.op("LESS", [i, limit], [condition.tensor((), "bool")]))
    i, y = body.input(np.int32(0)), body.input(like)
    body.returns(body.op("ADD", [i, body.constant(np.int32(1))]), body.op("ADD", [y, y]))
    zero = main.constant(np.int32(0))
    options = table("WhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    results = [main.like(zero), main.like(x)]
    main.op("WHILE", [zero, x], results, options)
    return results[1]
