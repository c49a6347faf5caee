"""An ONNX graph with LaMa's signature, which fills the mask with the mean unmasked color."""

import onnx

GRAPH = """
<ir_version: 10, opset_import: ["": 17]>
lama (float[batch, 3, 512, 512] image, float[batch, 1, 512, 512] mask)
    => (float[batch, 3, 512, 512] output)
<float one = {1}, float max_level = {255}>
{
    visible = Sub(one, mask)
    context = Mul(image, visible)
    context_mean = GlobalAveragePool(context)
    visible_fraction = GlobalAveragePool(visible)
    color = Div(context_mean, visible_fraction)
    fill = Mul(color, mask)
    result = Add(context, fill)
    output = Mul(result, max_level)
}
"""


def save_lama_model(path, graph=GRAPH):
    onnx.save(onnx.parser.parse_model(graph), path)
    return path
