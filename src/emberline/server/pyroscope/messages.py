"""The protobuf messages of Pyroscope's API, by field name and number.

Only what Emberline reads or writes is here. The API is published at
https://github.com/grafana/pyroscope/tree/main/api
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_PACKAGE = "emberline.pyroscope"

_RANGE = "profile_typeID=1:string label_selector=2:string start=3:int64 end=4:int64"
_GRAPH = "names=1:string[] levels=2:Level[] total=3:int64 max_self=4:int64"

# A field is name=number:type, with [] if it repeats.
_MESSAGES = {
    "Empty": "",
    "LabelPair": "name=1:string value=2:string",
    "Labels": "labels=1:LabelPair[]",
    # push.v1
    "PushRequest": "series=1:PushSeries[]",
    "PushSeries": "labels=1:LabelPair[] samples=2:PushSample[]",
    "PushSample": "raw_profile=1:bytes ID=2:string",
    # querier.v1: labels
    "ProfileTypesRequest": "start=1:int64 end=2:int64",
    "ProfileTypesResponse": "profile_types=1:ProfileType[]",
    "ProfileType": """ID=1:string name=2:string sample_type=4:string sample_unit=5:string
        period_type=6:string period_unit=7:string""",
    "LabelNamesRequest": "matchers=1:string[] start=2:int64 end=3:int64",
    "LabelValuesRequest": "name=1:string matchers=2:string[] start=3:int64 end=4:int64",
    "Names": "names=1:string[]",
    "SeriesRequest": "matchers=1:string[] label_names=2:string[] start=3:int64 end=4:int64",
    "SeriesResponse": "labels_set=2:Labels[]",
    "StatsResponse": "data_ingested=1:bool oldest_profile_time=2:int64 newest_profile_time=3:int64",
    # querier.v1: stacks
    "StacksRequest": f"""{_RANGE} max_nodes=5:int64 format=6:Format
        stack_trace_selector=7:StackSelector profile_id_selector=8:string[] async=9:Async
        trace_id_selector=10:string[] span_selector=11:string[]""",
    "SpanProfileRequest": """profile_typeID=1:string label_selector=2:string
        span_selector=3:string[] start=4:int64 end=5:int64 max_nodes=6:int64 format=7:Format""",
    "ProfileRequest": f"""{_RANGE} max_nodes=5:int64 stack_trace_selector=6:StackSelector
        profile_id_selector=7:string[] trace_id_selector=8:string[]""",
    "StackSelector": "call_site=1:CallSite[] go_pgo=2:Empty",
    "CallSite": "name=1:string",
    "Async": "request_id=1:string type=2:AsyncType",
    "StacksResponse": "flamegraph=1:FlameGraph tree=2:bytes dot=3:string pprof=5:WrappedPprof",
    "WrappedPprof": "profile=1:Pprof",
    "FlameGraph": _GRAPH,
    "Level": "values=1:int64[]",
    "DiffRequest": "left=1:StacksRequest right=2:StacksRequest",
    "DiffResponse": "flamegraph=1:DiffGraph",
    "DiffGraph": f"{_GRAPH} leftTicks=5:int64 rightTicks=6:int64",
    # querier.v1: timelines
    "TimelineRequest": f"""{_RANGE} group_by=5:string[] step=6:double aggregation=7:Aggregation
        stack_trace_selector=8:StackSelector limit=9:int64 exemplar_type=10:ExemplarType""",
    "TimelineResponse": "series=1:Line[]",
    "Line": "labels=1:LabelPair[] points=2:Point[]",
    "Point": "value=1:double timestamp=2:int64 exemplars=4:Exemplar[]",
    "Exemplar": """timestamp=1:int64 profile_id=2:string span_id=3:string value=4:int64
        labels=5:LabelPair[] trace_id=6:string""",
    # settings.v1
    "Setting": "name=1:string value=2:string modifiedAt=3:int64",
    "OneSetting": "setting=1:Setting",
    "Settings": "settings=1:Setting[]",
    "SettingName": "name=1:string",
    # pprof, which a JSON client gets as JSON
    "Pprof": """sample_type=1:ValueType[] sample=2:Sample[] mapping=3:Mapping[]
        location=4:Location[] function=5:Function[] string_table=6:string[] time_nanos=9:int64
        duration_nanos=10:int64 period_type=11:ValueType period=12:int64
        default_sample_type=14:int64""",
    "ValueType": "type=1:int64 unit=2:int64",
    "Sample": "location_id=1:uint64[] value=2:int64[] label=3:SampleLabel[]",
    "SampleLabel": "key=1:int64 str=2:int64 num=3:int64 num_unit=4:int64",
    "Mapping": """id=1:uint64 memory_start=2:uint64 memory_limit=3:uint64 file_offset=4:uint64
        filename=5:int64 build_id=6:int64 has_functions=7:bool has_filenames=8:bool
        has_line_numbers=9:bool has_inline_frames=10:bool""",
    "Location": "id=1:uint64 mapping_id=2:uint64 address=3:uint64 line=4:SourceLine[]",
    "SourceLine": "function_id=1:uint64 line=2:int64",
    "Function": "id=1:uint64 name=2:int64 system_name=3:int64 filename=4:int64 start_line=5:int64",
}

# The prefix of each enum's values, and the values from 0 up.
_ENUMS = {
    "Format": ("PROFILE_FORMAT_", "UNSPECIFIED FLAMEGRAPH TREE DOT PPROF"),
    "Aggregation": ("TIME_SERIES_AGGREGATION_TYPE_", "SUM AVERAGE"),
    "ExemplarType": ("EXEMPLAR_TYPE_", "UNSPECIFIED NONE INDIVIDUAL SPAN"),
    "AsyncType": ("ASYNC_QUERY_TYPE_", "DISABLED FORCE"),
}


def _describe() -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(name="pyroscope", package=_PACKAGE, syntax="proto3")
    for name, (prefix, values) in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values.split()):
            enum.value.add(name=prefix + value, number=number)
    for name, fields in _MESSAGES.items():
        described = file.message_type.add(name=name)
        for text in fields.split():
            field_name, position, kind = text.replace("=", ":").split(":")
            field = described.field.add(name=field_name, number=int(position))
            field.label = _Field.LABEL_REPEATED if kind.endswith("[]") else _Field.LABEL_OPTIONAL
            kind = kind.removesuffix("[]")
            if kind.islower():
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type = _Field.TYPE_ENUM if kind in _ENUMS else _Field.TYPE_MESSAGE
                field.type_name = f".{_PACKAGE}.{kind}"
    return file


_POOL = descriptor_pool.DescriptorPool()
_POOL.Add(_describe())


@cache
def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"{_PACKAGE}.{name}"))
