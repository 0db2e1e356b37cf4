"""A rescorer's files for C++: the model, and its networks as ONNX."""

from pathlib import Path

from ctxdet._utils.outputs import FileKind, FileOutput
from ctxdet._utils.records import MODEL, Record, write_record
from ctxdet.features import Backbone
from ctxdet.learn.dense import DenseHead

_GRAPH = FileKind.signed("an exported network", rb"\A\x08.\x12\x06ctxdet")  # its producer's name


def export(record: Record, path: Path, extractor: object, head: DenseHead | None) -> list[Path]:
    """A backbone that came as an ONNX file is not written again."""
    graphs = {}
    if isinstance(extractor, Backbone) and not Path(extractor.model).is_file():
        graphs[path.with_suffix(".backbone.onnx")] = extractor.onnx_graph
    if head is not None:
        graphs[path.with_suffix(".head.onnx")] = head.onnx_graph
    FileOutput(path, MODEL).check()
    for file in graphs:
        FileOutput(file, _GRAPH).check()
    contents = {file: make() for file, make in graphs.items()}  # so that a failure writes nothing
    for file, content in contents.items():
        with FileOutput(file, _GRAPH).open() as output:
            output.write(content)
    write_record(record, path)
    return [path, *graphs]
