"""Asks ONNX Runtime which operators its providers take, with one node for each type and opset."""

from collections import defaultdict
from itertools import groupby, product

import onnx
import onnxruntime as ort
import webgpu_judge
from onnx import TensorProto, helper
from onnxruntime.capi._pybind_state import get_all_operator_schema

words = str.split

OLDEST, NEWEST = 7, 28
NUMBERS = {f"tensor({name.lower()})": number for name, number in TensorProto.DataType.items()}
# graphir's names, in the order of ONNX's numbers.
NAMES = words("""
    ? f32 u8 i8 u16 i16 i32 i64 string bool f16 f64 u32 u64 c64 c128 bf16 f8e4m3fn f8e4m3fnuz
    f8e5m2 f8e5m2fnuz u4 i4 f4e2m1 f8e8m0 u2 i2 f6e2m3 f6e3m2""")
# For the operands that need not have the data's type.
USUAL = ["tensor(int64)", "tensor(float)", "tensor(uint8)", "tensor(int8)", "tensor(int32)"]
REQUIRED = {
    "axes": [0],
    "block_size": 32,
    "blocksize": 2,
    "direction": "LEFT",
    "ends": [1],
    "equation": "...->...",
    "kernel_shape": [1, 1],
    "pads": [0] * 8,
    "pattern": "a",
    "pooled_shape": [1, 1],
    "scales": [1.0] * 4,
    "shape": [1],
    "starts": [0],
}
OPTIONAL = {
    "FusedConv": {"activation": "Relu"},
    "FusedGemm": {"activation": "Relu"},
    "GRU": {"hidden_size": 1},
    "LSTM": {"hidden_size": 1},
    "MatMulNBits": {"K": 32, "bits": 4},
    "RNN": {"hidden_size": 1},
    "RegexFullMatch": {"pattern": "a"},
}
# The provider rearranges these, for which it needs their rank.
ON_IMAGES = words("""AveragePool BatchNormalization Conv ConvTranspose DepthToSpace FusedConv
    GlobalAveragePool GlobalMaxPool GridSample InstanceNormalization LRN MaxPool Resize
    SpaceToDepth""")
OWN_OPERATORS = words("""
    Attention BiasAdd BiasGelu BiasSplitGelu DequantizeLinear DynamicQuantizeMatMul
    EmbedLayerNormalization FastGelu FusedConv FusedGemm FusedMatMul GatherBlockQuantized Gelu
    GroupQueryAttention MatMulIntegerToFloat MatMulNBits MultiHeadAttention QAttention QGemm
    QLinearAdd QLinearAveragePool QLinearConcat QLinearGlobalAveragePool QLinearLeakyRelu
    QLinearMul QLinearSigmoid QLinearSoftmax QuantizeLinear QuickGelu RotaryEmbedding
    SkipLayerNormalization SkipSimplifiedLayerNormalization""")


def is_required(formal):
    return formal.option.name != "Optional"


def is_given(schema, formal):
    # QLinearLeakyRelu aborts the process without its last, optional zero point.
    needs = schema.name.startswith("QLinear") and formal.name.endswith("zero_point")
    return needs or is_required(formal) or (schema.name, formal.name) == ("Resize", "scales")


def type_name(formal):
    return getattr(formal, "type_str", None) or formal.typeStr


def choices(schema, formal):
    allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
    name = type_name(formal)
    return [each for each in allowed.get(name, [name]) if each in NUMBERS]


def data_operand(schema):
    return schema.inputs[schema.name == "Where"] if schema.inputs else None


def attributes_of(schema):
    required = {name: REQUIRED.get(name, 1) for name, a in schema.attributes.items() if a.required}
    if schema.name == "Split" and "num_outputs" in schema.attributes:
        required["num_outputs"] = 1
    return required | OPTIONAL.get(schema.name, {})


def shape_of(schema, formal):
    if schema.name == "EmbedLayerNormalization":
        return [2] if formal.name in ("gamma", "beta") else [2, 2]
    if schema.name not in ON_IMAGES:
        return None
    return [2] * (4 if formal.name in ("X", "input", "W", "grid") else 1)


def one_node(schema, element, opset, other=None):
    """Its data has the type `element`, and its other operands `other` if they can."""
    data, inputs, names = data_operand(schema), [], []
    for formal in schema.inputs:
        if not is_given(schema, formal):
            names.append("")
            continue
        allowed = choices(schema, formal)
        wanted = [element] if type_name(formal) == type_name(data) else [other, element, *USUAL]
        chosen = next(each for each in [*wanted, *allowed] if each in allowed)
        shape = shape_of(schema, formal)
        inputs.append(helper.make_tensor_value_info(formal.name, NUMBERS[chosen], shape))
        names.append(formal.name)
    while names and not names[-1]:
        names.pop()
    if schema.name == "QLinearConcat":  # Each part has a scale and a zero point.
        names += names[:2]
    outputs = [f"y{i}" for i, formal in enumerate(schema.outputs) if i == 0 or is_required(formal)]
    if schema.name == "EmbedLayerNormalization":  # Its inference needs the optional second.
        outputs.append("y1")
    node = helper.make_node(
        schema.name, names, outputs, domain=schema.domain, **attributes_of(schema)
    )
    graph = helper.make_graph([node], "g", inputs, [onnx.ValueInfoProto(name=y) for y in outputs])
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=13)


def loads_on_cpu(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        ort.InferenceSession(model.SerializeToString(), options, enable_fallback=False)
    except Exception:
        return False
    return True


def loads_on_webgpu(model):
    webgpu_judge.first_session()
    try:
        return not webgpu_judge.on_cpu(webgpu_judge.session_of(model))
    except Exception:
        return False


def has_only_tensors(schema):
    is_plain = all(each.type.name != "GRAPH" for each in schema.attributes.values())
    return is_plain and all(choices(schema, each) for each in schema.inputs if is_required(each))


def types_that_load(schema, opset, loads):
    """None for an operator that takes no data, and loads."""
    data = data_operand(schema)
    allowed = choices(schema, data) if data else ["tensor(float)"]
    differ = any(is_required(each) and len(choices(schema, each)) > 1 for each in schema.inputs[1:])
    loading = {
        element
        for element, other in product(allowed, [None, *USUAL[:3]] if differ else [None])
        if loads(one_node(schema, element, opset, other))
    }
    if loading and not data:
        return None
    return [NAMES[number] for number in sorted(NUMBERS[each] for each in loading)]


def forms_of(schemas, loads):
    """`schemas` has one for each opset that has the operator."""
    found, types = {}, None
    for opset, schema in schemas.items():
        # A kernel serves a version of its operator, but a definition only some opsets.
        is_defined = schema.has_function or schema.has_context_dependent_function
        if is_defined or opset in (schema.since_version, OLDEST):
            types = types_that_load(schema, opset, loads)
        found[opset] = types
    forms = []
    for types, run in groupby(found, found.get):
        opsets = list(run)
        form = {} if types is None else {"types": types}
        if opsets[0] > min(found):
            form["min_opset"] = opsets[0]
        if opsets[-1] < max(found):
            form["max_opset"] = opsets[-1]
        if types != []:
            forms.append(form)
    return forms


def standard_schemas():
    schemas = defaultdict(dict)
    names = {each.name for each in onnx.defs.get_all_schemas() if not each.domain}
    for name, opset in product(sorted(names - {"Constant"}), range(OLDEST, NEWEST + 1)):
        if onnx.defs.has(name, opset) and not onnx.defs.get_schema(name, opset).deprecated:
            schemas[name][opset] = onnx.defs.get_schema(name, opset)
    return schemas


def operators(loads, *, has_control_flow):
    """The operators of a target file. Those that take more than tensors are not probed."""
    table = {}
    for name, schemas in standard_schemas().items():
        if name in ("Optional", "TfIdfVectorizer") or not all(
            map(has_only_tensors, schemas.values())
        ):
            table[name] = [{}] if has_control_flow else []
        else:
            table[name] = forms_of(schemas, loads)
    own = {f"{each.domain}.{each.name}".lstrip("."): each for each in get_all_operator_schema()}
    for name in ["SimplifiedLayerNormalization", *(f"com.microsoft.{op}" for op in OWN_OPERATORS)]:
        types = types_that_load(own[name], NEWEST, loads)
        table[name] = [{}] if types is None else types and [{"types": types}]
    return {name: forms for name, forms in table.items() if forms}
