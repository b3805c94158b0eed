from google.protobuf import timestamp_pb2 as _timestamp_pb2
from sayso.v1 import call_pb2 as _call_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CardState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CARD_STATE_UNSPECIFIED: _ClassVar[CardState]
    CARD_STATE_PENDING: _ClassVar[CardState]
    CARD_STATE_APPROVED: _ClassVar[CardState]
    CARD_STATE_CLAIMED: _ClassVar[CardState]
    CARD_STATE_SUCCEEDED: _ClassVar[CardState]
    CARD_STATE_FAILED: _ClassVar[CardState]
    CARD_STATE_UNKNOWN: _ClassVar[CardState]
    CARD_STATE_DENIED: _ClassVar[CardState]
    CARD_STATE_REVISE: _ClassVar[CardState]
    CARD_STATE_CANCELLED: _ClassVar[CardState]
    CARD_STATE_EXPIRED: _ClassVar[CardState]

class Decision(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DECISION_UNSPECIFIED: _ClassVar[Decision]
    DECISION_APPROVE: _ClassVar[Decision]
    DECISION_DENY: _ClassVar[Decision]
    DECISION_REVISE: _ClassVar[Decision]
    DECISION_CANCEL: _ClassVar[Decision]

class Scope(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    SCOPE_UNSPECIFIED: _ClassVar[Scope]
    SCOPE_ONCE: _ClassVar[Scope]
    SCOPE_TASK: _ClassVar[Scope]
    SCOPE_ROUTINE: _ClassVar[Scope]
    SCOPE_ALWAYS: _ClassVar[Scope]
CARD_STATE_UNSPECIFIED: CardState
CARD_STATE_PENDING: CardState
CARD_STATE_APPROVED: CardState
CARD_STATE_CLAIMED: CardState
CARD_STATE_SUCCEEDED: CardState
CARD_STATE_FAILED: CardState
CARD_STATE_UNKNOWN: CardState
CARD_STATE_DENIED: CardState
CARD_STATE_REVISE: CardState
CARD_STATE_CANCELLED: CardState
CARD_STATE_EXPIRED: CardState
DECISION_UNSPECIFIED: Decision
DECISION_APPROVE: Decision
DECISION_DENY: Decision
DECISION_REVISE: Decision
DECISION_CANCEL: Decision
SCOPE_UNSPECIFIED: Scope
SCOPE_ONCE: Scope
SCOPE_TASK: Scope
SCOPE_ROUTINE: Scope
SCOPE_ALWAYS: Scope

class Card(_message.Message):
    __slots__ = ("id", "version", "state", "title", "action", "agent", "requester", "reasons", "explanations", "calls", "differences", "shortened", "erased", "task", "origin", "routine", "cwd", "project", "channel", "batch", "why", "metadata", "priority", "tainted", "create_time", "expire_time", "reminders", "routes", "votes", "approvers", "ended_by", "notes", "decisions", "offers", "editable", "reopenable")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    REQUESTER_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    CALLS_FIELD_NUMBER: _ClassVar[int]
    DIFFERENCES_FIELD_NUMBER: _ClassVar[int]
    SHORTENED_FIELD_NUMBER: _ClassVar[int]
    ERASED_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    ROUTINE_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    WHY_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    TAINTED_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    REMINDERS_FIELD_NUMBER: _ClassVar[int]
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    VOTES_FIELD_NUMBER: _ClassVar[int]
    APPROVERS_FIELD_NUMBER: _ClassVar[int]
    ENDED_BY_FIELD_NUMBER: _ClassVar[int]
    NOTES_FIELD_NUMBER: _ClassVar[int]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    EDITABLE_FIELD_NUMBER: _ClassVar[int]
    REOPENABLE_FIELD_NUMBER: _ClassVar[int]
    id: str
    version: int
    state: CardState
    title: str
    action: str
    agent: str
    requester: str
    reasons: _containers.RepeatedScalarFieldContainer[str]
    explanations: _containers.RepeatedScalarFieldContainer[str]
    calls: _containers.RepeatedCompositeFieldContainer[CardCall]
    differences: _containers.RepeatedCompositeFieldContainer[_call_pb2.Difference]
    shortened: bool
    erased: bool
    task: str
    origin: str
    routine: str
    cwd: str
    project: str
    channel: str
    batch: str
    why: str
    metadata: _containers.ScalarMap[str, str]
    priority: bool
    tainted: bool
    create_time: _timestamp_pb2.Timestamp
    expire_time: _timestamp_pb2.Timestamp
    reminders: int
    routes: _containers.RepeatedCompositeFieldContainer[_call_pb2.Route]
    votes: _containers.RepeatedCompositeFieldContainer[Vote]
    approvers: _containers.RepeatedScalarFieldContainer[str]
    ended_by: str
    notes: _containers.RepeatedCompositeFieldContainer[Note]
    decisions: _containers.RepeatedScalarFieldContainer[Decision]
    offers: _containers.RepeatedCompositeFieldContainer[Offer]
    editable: bool
    reopenable: bool
    def __init__(self, id: _Optional[str] = ..., version: _Optional[int] = ..., state: _Optional[_Union[CardState, str]] = ..., title: _Optional[str] = ..., action: _Optional[str] = ..., agent: _Optional[str] = ..., requester: _Optional[str] = ..., reasons: _Optional[_Iterable[str]] = ..., explanations: _Optional[_Iterable[str]] = ..., calls: _Optional[_Iterable[_Union[CardCall, _Mapping]]] = ..., differences: _Optional[_Iterable[_Union[_call_pb2.Difference, _Mapping]]] = ..., shortened: bool = ..., erased: bool = ..., task: _Optional[str] = ..., origin: _Optional[str] = ..., routine: _Optional[str] = ..., cwd: _Optional[str] = ..., project: _Optional[str] = ..., channel: _Optional[str] = ..., batch: _Optional[str] = ..., why: _Optional[str] = ..., metadata: _Optional[_Mapping[str, str]] = ..., priority: bool = ..., tainted: bool = ..., create_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., expire_time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ..., reminders: _Optional[int] = ..., routes: _Optional[_Iterable[_Union[_call_pb2.Route, _Mapping]]] = ..., votes: _Optional[_Iterable[_Union[Vote, _Mapping]]] = ..., approvers: _Optional[_Iterable[str]] = ..., ended_by: _Optional[str] = ..., notes: _Optional[_Iterable[_Union[Note, _Mapping]]] = ..., decisions: _Optional[_Iterable[_Union[Decision, str]]] = ..., offers: _Optional[_Iterable[_Union[Offer, _Mapping]]] = ..., editable: bool = ..., reopenable: bool = ...) -> None: ...

class CardCall(_message.Message):
    __slots__ = ("action", "title", "effect", "args_json", "original_args_json", "to", "paths", "amount", "count", "parts", "claimed", "outcome", "result")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    TITLE_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    ORIGINAL_ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    PATHS_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    CLAIMED_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    action: str
    title: str
    effect: str
    args_json: str
    original_args_json: str
    to: _containers.RepeatedScalarFieldContainer[str]
    paths: _containers.RepeatedScalarFieldContainer[str]
    amount: str
    count: int
    parts: _containers.RepeatedCompositeFieldContainer[_call_pb2.Part]
    claimed: bool
    outcome: _call_pb2.Outcome
    result: str
    def __init__(self, action: _Optional[str] = ..., title: _Optional[str] = ..., effect: _Optional[str] = ..., args_json: _Optional[str] = ..., original_args_json: _Optional[str] = ..., to: _Optional[_Iterable[str]] = ..., paths: _Optional[_Iterable[str]] = ..., amount: _Optional[str] = ..., count: _Optional[int] = ..., parts: _Optional[_Iterable[_Union[_call_pb2.Part, _Mapping]]] = ..., claimed: bool = ..., outcome: _Optional[_Union[_call_pb2.Outcome, str]] = ..., result: _Optional[str] = ...) -> None: ...

class Vote(_message.Message):
    __slots__ = ("person", "time")
    PERSON_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    person: str
    time: _timestamp_pb2.Timestamp
    def __init__(self, person: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("person", "text", "time")
    PERSON_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    person: str
    text: str
    time: _timestamp_pb2.Timestamp
    def __init__(self, person: _Optional[str] = ..., text: _Optional[str] = ..., time: _Optional[_Union[_timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("scope", "similar", "description")
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    SIMILAR_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    scope: Scope
    similar: bool
    description: str
    def __init__(self, scope: _Optional[_Union[Scope, str]] = ..., similar: bool = ..., description: _Optional[str] = ...) -> None: ...

class GetCardRequest(_message.Message):
    __slots__ = ("card",)
    CARD_FIELD_NUMBER: _ClassVar[int]
    card: str
    def __init__(self, card: _Optional[str] = ...) -> None: ...

class GetCardResponse(_message.Message):
    __slots__ = ("card",)
    CARD_FIELD_NUMBER: _ClassVar[int]
    card: Card
    def __init__(self, card: _Optional[_Union[Card, _Mapping]] = ...) -> None: ...

class ListCardsRequest(_message.Message):
    __slots__ = ("all", "for_me", "agent", "batch", "page_size", "page_token")
    ALL_FIELD_NUMBER: _ClassVar[int]
    FOR_ME_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    all: bool
    for_me: bool
    agent: str
    batch: str
    page_size: int
    page_token: str
    def __init__(self, all: bool = ..., for_me: bool = ..., agent: _Optional[str] = ..., batch: _Optional[str] = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListCardsResponse(_message.Message):
    __slots__ = ("cards", "next_page_token")
    CARDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    cards: _containers.RepeatedCompositeFieldContainer[Card]
    next_page_token: str
    def __init__(self, cards: _Optional[_Iterable[_Union[Card, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class ListInboxRequest(_message.Message):
    __slots__ = ("for_others", "page_size", "page_token")
    FOR_OTHERS_FIELD_NUMBER: _ClassVar[int]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    for_others: bool
    page_size: int
    page_token: str
    def __init__(self, for_others: bool = ..., page_size: _Optional[int] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListInboxResponse(_message.Message):
    __slots__ = ("cards", "next_page_token", "total", "seq")
    CARDS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    SEQ_FIELD_NUMBER: _ClassVar[int]
    cards: _containers.RepeatedCompositeFieldContainer[Card]
    next_page_token: str
    total: int
    seq: int
    def __init__(self, cards: _Optional[_Iterable[_Union[Card, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., total: _Optional[int] = ..., seq: _Optional[int] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("after",)
    AFTER_FIELD_NUMBER: _ClassVar[int]
    after: int
    def __init__(self, after: _Optional[int] = ...) -> None: ...

class WatchResponse(_message.Message):
    __slots__ = ("seq", "snapshot", "change", "heartbeat")
    SEQ_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    CHANGE_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    seq: int
    snapshot: Snapshot
    change: CardChange
    heartbeat: Heartbeat
    def __init__(self, seq: _Optional[int] = ..., snapshot: _Optional[_Union[Snapshot, _Mapping]] = ..., change: _Optional[_Union[CardChange, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ...) -> None: ...

class Snapshot(_message.Message):
    __slots__ = ("cards", "first", "last")
    CARDS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    cards: _containers.RepeatedCompositeFieldContainer[Card]
    first: bool
    last: bool
    def __init__(self, cards: _Optional[_Iterable[_Union[Card, _Mapping]]] = ..., first: bool = ..., last: bool = ...) -> None: ...

class CardChange(_message.Message):
    __slots__ = ("kind", "card")
    KIND_FIELD_NUMBER: _ClassVar[int]
    CARD_FIELD_NUMBER: _ClassVar[int]
    kind: str
    card: Card
    def __init__(self, kind: _Optional[str] = ..., card: _Optional[_Union[Card, _Mapping]] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CardVersion(_message.Message):
    __slots__ = ("card", "version")
    CARD_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    card: str
    version: int
    def __init__(self, card: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class AnswerRequest(_message.Message):
    __slots__ = ("cards", "decision", "note", "scope", "similar", "args_json")
    CARDS_FIELD_NUMBER: _ClassVar[int]
    DECISION_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    SCOPE_FIELD_NUMBER: _ClassVar[int]
    SIMILAR_FIELD_NUMBER: _ClassVar[int]
    ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    cards: _containers.RepeatedCompositeFieldContainer[CardVersion]
    decision: Decision
    note: str
    scope: Scope
    similar: bool
    args_json: str
    def __init__(self, cards: _Optional[_Iterable[_Union[CardVersion, _Mapping]]] = ..., decision: _Optional[_Union[Decision, str]] = ..., note: _Optional[str] = ..., scope: _Optional[_Union[Scope, str]] = ..., similar: bool = ..., args_json: _Optional[str] = ...) -> None: ...

class AnswerResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[AnswerResult]
    def __init__(self, results: _Optional[_Iterable[_Union[AnswerResult, _Mapping]]] = ...) -> None: ...

class AnswerResult(_message.Message):
    __slots__ = ("card", "state", "version", "approvers", "failure")
    CARD_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    APPROVERS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    card: str
    state: CardState
    version: int
    approvers: _containers.RepeatedScalarFieldContainer[str]
    failure: _call_pb2.Failure
    def __init__(self, card: _Optional[str] = ..., state: _Optional[_Union[CardState, str]] = ..., version: _Optional[int] = ..., approvers: _Optional[_Iterable[str]] = ..., failure: _Optional[_Union[_call_pb2.Failure, _Mapping]] = ...) -> None: ...

class ReopenRequest(_message.Message):
    __slots__ = ("card", "note")
    CARD_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    card: str
    note: str
    def __init__(self, card: _Optional[str] = ..., note: _Optional[str] = ...) -> None: ...

class ReopenResponse(_message.Message):
    __slots__ = ("result",)
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: AnswerResult
    def __init__(self, result: _Optional[_Union[AnswerResult, _Mapping]] = ...) -> None: ...
