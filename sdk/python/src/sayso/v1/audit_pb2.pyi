from google.protobuf import timestamp_pb2 as _timestamp_pb2
from sayso.v1 import call_pb2 as _call_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ListEventsRequest(_message.Message):
    __slots__ = ("since", "until", "agent", "person", "action", "verdict", "to", "task", "card", "kind", "page_size", "page_token")
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    PERSON_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    CARD_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    agent: str
    person: str
    action: str
    verdict: _call_pb2.Verdict
    to: str
    task: str
    card: str
    kind: str
    page_size: int
    page_token: str
    def __init__(self, since: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., agent: _Optional[str] = ..., person: _Optional[str] = ..., action: _Optional[str] = ..., verdict: _Optional[_Union[_call_pb2.Verdict, str]] = ..., to: _Optional[str] = ..., task: _Optional[str] = ..., card: _Optional[str] = ..., kind: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListEventsResponse(_message.Message):
    __slots__ = ("events", "next_page_token")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[Event]
    next_page_token: str
    def __init__(self, events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("seq", "event_json", "detail_json")
    SEQ_FIELD_NUMBER: _ClassVar[int]
    EVENT_JSON_FIELD_NUMBER: _ClassVar[int]
    DETAIL_JSON_FIELD_NUMBER: _ClassVar[int]
    seq: int
    event_json: str
    detail_json: str
    def __init__(self, seq: _Optional[int] = ..., event_json: _Optional[str] = ..., detail_json: _Optional[str] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ("after", "follow")
    AFTER_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    after: int
    follow: bool
    def __init__(self, after: _Optional[int] = ..., follow: bool = ...) -> None: ...

class ExportResponse(_message.Message):
    __slots__ = ("lines", "seq", "last_seq")
    LINES_FIELD_NUMBER: _ClassVar[int]
    SEQ_FIELD_NUMBER: _ClassVar[int]
    LAST_SEQ_FIELD_NUMBER: _ClassVar[int]
    lines: str
    seq: int
    last_seq: int
    def __init__(self, lines: _Optional[str] = ..., seq: _Optional[int] = ..., last_seq: _Optional[int] = ...) -> None: ...

class GetCheckpointRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetCheckpointResponse(_message.Message):
    __slots__ = ("checkpoint", "size", "verifier_key")
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    VERIFIER_KEY_FIELD_NUMBER: _ClassVar[int]
    checkpoint: str
    size: int
    verifier_key: str
    def __init__(self, checkpoint: _Optional[str] = ..., size: _Optional[int] = ..., verifier_key: _Optional[str] = ...) -> None: ...

class ProveRequest(_message.Message):
    __slots__ = ("seq", "earlier_size", "card")
    SEQ_FIELD_NUMBER: _ClassVar[int]
    EARLIER_SIZE_FIELD_NUMBER: _ClassVar[int]
    CARD_FIELD_NUMBER: _ClassVar[int]
    seq: int
    earlier_size: int
    card: str
    def __init__(self, seq: _Optional[int] = ..., earlier_size: _Optional[int] = ..., card: _Optional[str] = ...) -> None: ...

class ProveResponse(_message.Message):
    __slots__ = ("checkpoint", "hashes", "receipt_json")
    CHECKPOINT_FIELD_NUMBER: _ClassVar[int]
    HASHES_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_JSON_FIELD_NUMBER: _ClassVar[int]
    checkpoint: str
    hashes: _containers.RepeatedScalarFieldContainer[bytes]
    receipt_json: str
    def __init__(self, checkpoint: _Optional[str] = ..., hashes: _Optional[_Iterable[bytes]] = ..., receipt_json: _Optional[str] = ...) -> None: ...

class EraseRequest(_message.Message):
    __slots__ = ("card", "person")
    CARD_FIELD_NUMBER: _ClassVar[int]
    PERSON_FIELD_NUMBER: _ClassVar[int]
    card: str
    person: str
    def __init__(self, card: _Optional[str] = ..., person: _Optional[str] = ...) -> None: ...

class EraseResponse(_message.Message):
    __slots__ = ("events",)
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    events: int
    def __init__(self, events: _Optional[int] = ...) -> None: ...
