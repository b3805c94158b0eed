from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Verdict(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VERDICT_UNSPECIFIED: _ClassVar[Verdict]
    VERDICT_ALLOW: _ClassVar[Verdict]
    VERDICT_DENY: _ClassVar[Verdict]
    VERDICT_ASK: _ClassVar[Verdict]

class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    OUTCOME_UNSPECIFIED: _ClassVar[Outcome]
    OUTCOME_SUCCEEDED: _ClassVar[Outcome]
    OUTCOME_FAILED: _ClassVar[Outcome]
    OUTCOME_UNKNOWN: _ClassVar[Outcome]
VERDICT_UNSPECIFIED: Verdict
VERDICT_ALLOW: Verdict
VERDICT_DENY: Verdict
VERDICT_ASK: Verdict
OUTCOME_UNSPECIFIED: Outcome
OUTCOME_SUCCEEDED: Outcome
OUTCOME_FAILED: Outcome
OUTCOME_UNKNOWN: Outcome

class Facts(_message.Message):
    __slots__ = ("amount", "currency", "to")
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    CURRENCY_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    amount: str
    currency: str
    to: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, amount: _Optional[str] = ..., currency: _Optional[str] = ..., to: _Optional[_Iterable[str]] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("action", "effect", "to", "path", "command", "verdict", "rung", "reasons", "rules", "grant")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    EFFECT_FIELD_NUMBER: _ClassVar[int]
    TO_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    RUNG_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    GRANT_FIELD_NUMBER: _ClassVar[int]
    action: str
    effect: str
    to: str
    path: str
    command: str
    verdict: Verdict
    rung: int
    reasons: _containers.RepeatedScalarFieldContainer[str]
    rules: _containers.RepeatedScalarFieldContainer[str]
    grant: str
    def __init__(self, action: _Optional[str] = ..., effect: _Optional[str] = ..., to: _Optional[str] = ..., path: _Optional[str] = ..., command: _Optional[str] = ..., verdict: _Optional[_Union[Verdict, str]] = ..., rung: _Optional[int] = ..., reasons: _Optional[_Iterable[str]] = ..., rules: _Optional[_Iterable[str]] = ..., grant: _Optional[str] = ...) -> None: ...

class Route(_message.Message):
    __slots__ = ("name", "seats", "empty_seats", "note_required")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SEATS_FIELD_NUMBER: _ClassVar[int]
    EMPTY_SEATS_FIELD_NUMBER: _ClassVar[int]
    NOTE_REQUIRED_FIELD_NUMBER: _ClassVar[int]
    name: str
    seats: _containers.RepeatedScalarFieldContainer[str]
    empty_seats: _containers.RepeatedScalarFieldContainer[str]
    note_required: bool
    def __init__(self, name: _Optional[str] = ..., seats: _Optional[_Iterable[str]] = ..., empty_seats: _Optional[_Iterable[str]] = ..., note_required: bool = ...) -> None: ...

class Difference(_message.Message):
    __slots__ = ("path", "before_json", "after_json")
    PATH_FIELD_NUMBER: _ClassVar[int]
    BEFORE_JSON_FIELD_NUMBER: _ClassVar[int]
    AFTER_JSON_FIELD_NUMBER: _ClassVar[int]
    path: _containers.RepeatedScalarFieldContainer[str]
    before_json: str
    after_json: str
    def __init__(self, path: _Optional[_Iterable[str]] = ..., before_json: _Optional[str] = ..., after_json: _Optional[str] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("code", "reason", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...
