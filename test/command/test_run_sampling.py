"""`graphir run` on the operators of detection and segmentation models, and on folding them."""

import numpy as np
import pytest
from harness import assert_same_outputs, evaluate, operators, optimise, refusal_of_run, run
from runtime_ops import with_constants
from test_run_layers import TOLERANCE, case, ints, noise

IMAGES = noise(2, 4, 7, 6)
# Inside the image, across its edges, wholly outside it, of no size, and upside down.
BOXES = np.float32(
    [[0.3, 1, 4.6, 5.2], [-2.2, -3, 8.1, 9.4], [20, 20, 24, 23], [2, 2, 2, 2], [4, 5, 1.2, 0.6]]
)
OWNERS = ints(1, 0, 1, 1, 0)


def roi_align(opset=16, x=IMAGES, boxes=BOXES, owners=OWNERS, **attributes):
    sizes = {"output_height": 2, "output_width": 3}
    return case(f"RoiAlign-{opset}", x, boxes, owners, **sizes | attributes)


def deform(weights=(6, 4, 2, 3), offsets=(2, 12, 6, 4), *rest, **attributes):
    offsets = 3 * noise(*offsets) if isinstance(offsets, tuple) else offsets
    return case("DeformConv-19", IMAGES, noise(*weights), offsets, *rest, **attributes)


def unpool(indices, *shape, **attributes):
    indices = ints(*indices).reshape(1, 2, 1, 2)
    return case(
        "MaxUnpool-11", noise(1, 2, 1, 2), indices, *shape, kernel_shape=[2, 2], **attributes
    )


def col2im(shape, image, block, **attributes):
    return case("Col2Im-18", noise(*shape), ints(*image), ints(*block), **attributes)


VALID = {
    "roi": roi_align(),
    "roi_10": roi_align(10),
    "roi_scaled": roi_align(spatial_scale=0.7, sampling_ratio=2),
    "roi_corners": roi_align(coordinate_transformation_mode="output_half_pixel"),
    "roi_max": roi_align(mode="max"),
    "roi_max_sampled": roi_align(mode="max", sampling_ratio=3),
    "roi_none": roi_align(boxes=BOXES[:0], owners=OWNERS[:0]),
    "deform": deform(),
    "deform_everything": deform(
        (6, 2, 2, 3),
        (2, 24, 4, 5),
        noise(6),
        noise(2, 12, 4, 5),
        group=2,
        offset_group=2,
        strides=[2, 1],
        dilations=[1, 2],
        pads=[1, 1, 0, 2],
    ),
    "unpool": unpool([5, 2, 8, 15], strides=[2, 2]),
    "unpool_repeated": unpool([1, 1, 6, 11]),
    "unpool_padded": unpool([0, 2, 3, 5], strides=[2, 2], pads=[1, 0, 0, 1]),
    "unpool_shape": unpool([6, 2, 15, 29], ints(1, 2, 3, 5), strides=[2, 2]),
    "col2im": col2im((2, 12, 9), (4, 5), (2, 3)),
    "col2im_1d": col2im((2, 4, 3), (6,), (2,), strides=[2]),
    "col2im_3d": col2im((1, 8, 12), (3, 3, 3), (2, 1, 2)),
    "col2im_sparse": col2im(
        (2, 8, 12), (5, 4), (2, 2), strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 2]
    ),
}

REFUSED = {
    "there is no image 2": roi_align(owners=OWNERS + 1),
    "expected 5 boxes": roi_align(boxes=BOXES[:, :3]),
    "expected images": roi_align(x=noise(2, 4, 0, 6)),
    "a box that is not finite": roi_align(boxes=BOXES + np.float32("nan")),
    "output size": roi_align(output_height=0),
    "does not fit its taps": deform(offsets=(2, 12, 6, 3)),
    "3 offset groups": deform(offset_group=3),
    "an offset that is not finite": deform(offsets=np.full((2, 12, 6, 4), np.inf, "f")),
    "do not fit weights": deform(weights=(6, 3, 2, 3)),
    "index 12 is out of range": unpool([0, 1, 2, 12]),
    "index -1 is out of range": unpool([0, 1, 2, -1]),
    "does not hold 9 blocks of 6": col2im((2, 12, 8), (4, 5), (2, 3)),
    "less than 1": col2im((2, 12, 9), (4, 5), (2, 0)),
}


@pytest.mark.parametrize("name", VALID)
def test_agrees_with_onnx_runtime(name):
    model, feeds = VALID[name]
    (actual,), (expected,) = evaluate(model, **feeds), run(model, feeds).values()
    np.testing.assert_allclose(actual, expected, atol=TOLERANCE["float32"], strict=True)


@pytest.mark.parametrize("reason", REFUSED)
def test_refuses_and_says_why(reason):
    model, feeds = REFUSED[reason]
    assert reason in refusal_of_run(model, **feeds)


def test_folding_keeps_the_answer():
    model, _ = with_constants(*roi_align())
    folded = optimise(model)
    assert not operators(folded)["RoiAlign"]
    assert_same_outputs(model, folded, {}, 0, TOLERANCE["float32"])
