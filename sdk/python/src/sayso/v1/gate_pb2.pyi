from google.protobuf import duration_pb2 as _duration_pb2
from sayso.v1 import call_pb2 as _call_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CheckRequest(_message.Message):
    __slots__ = ("action", "args_json", "id", "attempt", "wait", "requester", "origin", "task", "thread", "routine", "instructions", "cwd", "home", "facts", "project", "channel", "unattended", "editable", "batch", "why", "priority", "expires_in", "metadata")
    class MetadataEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    REQUESTER_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    THREAD_FIELD_NUMBER: _ClassVar[int]
    ROUTINE_FIELD_NUMBER: _ClassVar[int]
    INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
    CWD_FIELD_NUMBER: _ClassVar[int]
    HOME_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    PROJECT_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    UNATTENDED_FIELD_NUMBER: _ClassVar[int]
    EDITABLE_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    WHY_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_IN_FIELD_NUMBER: _ClassVar[int]
    METADATA_FIELD_NUMBER: _ClassVar[int]
    action: str
    args_json: str
    id: str
    attempt: str
    wait: _duration_pb2.Duration
    requester: str
    origin: str
    task: str
    thread: _containers.RepeatedScalarFieldContainer[str]
    routine: str
    instructions: str
    cwd: str
    home: str
    facts: _call_pb2.Facts
    project: str
    channel: str
    unattended: bool
    editable: bool
    batch: str
    why: str
    priority: bool
    expires_in: _duration_pb2.Duration
    metadata: _containers.ScalarMap[str, str]
    def __init__(self, action: _Optional[str] = ..., args_json: _Optional[str] = ..., id: _Optional[str] = ..., attempt: _Optional[str] = ..., wait: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., requester: _Optional[str] = ..., origin: _Optional[str] = ..., task: _Optional[str] = ..., thread: _Optional[_Iterable[str]] = ..., routine: _Optional[str] = ..., instructions: _Optional[str] = ..., cwd: _Optional[str] = ..., home: _Optional[str] = ..., facts: _Optional[_Union[_call_pb2.Facts, _Mapping]] = ..., project: _Optional[str] = ..., channel: _Optional[str] = ..., unattended: bool = ..., editable: bool = ..., batch: _Optional[str] = ..., why: _Optional[str] = ..., priority: bool = ..., expires_in: _Optional[_Union[_duration_pb2.Duration, _Mapping]] = ..., metadata: _Optional[_Mapping[str, str]] = ...) -> None: ...

class CheckResponse(_message.Message):
    __slots__ = ("verdict", "reasons", "id", "card", "args_json", "message", "outcome", "result", "policy_version")
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    CARD_FIELD_NUMBER: _ClassVar[int]
    ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    verdict: _call_pb2.Verdict
    reasons: _containers.RepeatedScalarFieldContainer[str]
    id: str
    card: str
    args_json: str
    message: str
    outcome: _call_pb2.Outcome
    result: str
    policy_version: int
    def __init__(self, verdict: _Optional[_Union[_call_pb2.Verdict, str]] = ..., reasons: _Optional[_Iterable[str]] = ..., id: _Optional[str] = ..., card: _Optional[str] = ..., args_json: _Optional[str] = ..., message: _Optional[str] = ..., outcome: _Optional[_Union[_call_pb2.Outcome, str]] = ..., result: _Optional[str] = ..., policy_version: _Optional[int] = ...) -> None: ...

class CheckManyRequest(_message.Message):
    __slots__ = ("calls",)
    CALLS_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[CheckRequest]
    def __init__(self, calls: _Optional[_Iterable[_Union[CheckRequest, _Mapping]]] = ...) -> None: ...

class CheckManyResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[CheckResult]
    def __init__(self, results: _Optional[_Iterable[_Union[CheckResult, _Mapping]]] = ...) -> None: ...

class CheckResult(_message.Message):
    __slots__ = ("response", "failure")
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    response: CheckResponse
    failure: _call_pb2.Failure
    def __init__(self, response: _Optional[_Union[CheckResponse, _Mapping]] = ..., failure: _Optional[_Union[_call_pb2.Failure, _Mapping]] = ...) -> None: ...

class ProposeRequest(_message.Message):
    __slots__ = ("steps", "context")
    STEPS_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    context: CheckRequest
    def __init__(self, steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ..., context: _Optional[_Union[CheckRequest, _Mapping]] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("action", "args_json", "facts")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    ARGS_JSON_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    action: str
    args_json: str
    facts: _call_pb2.Facts
    def __init__(self, action: _Optional[str] = ..., args_json: _Optional[str] = ..., facts: _Optional[_Union[_call_pb2.Facts, _Mapping]] = ...) -> None: ...

class ProposeResponse(_message.Message):
    __slots__ = ("response",)
    RESPONSE_FIELD_NUMBER: _ClassVar[int]
    response: CheckResponse
    def __init__(self, response: _Optional[_Union[CheckResponse, _Mapping]] = ...) -> None: ...

class ReportRequest(_message.Message):
    __slots__ = ("id", "attempt", "outcome", "result")
    ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    id: str
    attempt: str
    outcome: _call_pb2.Outcome
    result: str
    def __init__(self, id: _Optional[str] = ..., attempt: _Optional[str] = ..., outcome: _Optional[_Union[_call_pb2.Outcome, str]] = ..., result: _Optional[str] = ...) -> None: ...

class ReportResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class CancelRequest(_message.Message):
    __slots__ = ("card", "note")
    CARD_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    card: str
    note: str
    def __init__(self, card: _Optional[str] = ..., note: _Optional[str] = ...) -> None: ...

class CancelResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class EndTaskRequest(_message.Message):
    __slots__ = ("task", "requester")
    TASK_FIELD_NUMBER: _ClassVar[int]
    REQUESTER_FIELD_NUMBER: _ClassVar[int]
    task: str
    requester: str
    def __init__(self, task: _Optional[str] = ..., requester: _Optional[str] = ...) -> None: ...

class EndTaskResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ExplainRequest(_message.Message):
    __slots__ = ("call", "agent")
    CALL_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    call: CheckRequest
    agent: str
    def __init__(self, call: _Optional[_Union[CheckRequest, _Mapping]] = ..., agent: _Optional[str] = ...) -> None: ...

class ExplainResponse(_message.Message):
    __slots__ = ("explanations", "level", "origin", "policy_version")
    EXPLANATIONS_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    POLICY_VERSION_FIELD_NUMBER: _ClassVar[int]
    explanations: _containers.RepeatedCompositeFieldContainer[Explanation]
    level: str
    origin: str
    policy_version: int
    def __init__(self, explanations: _Optional[_Iterable[_Union[Explanation, _Mapping]]] = ..., level: _Optional[str] = ..., origin: _Optional[str] = ..., policy_version: _Optional[int] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ("action", "verdict", "reasons", "parts", "amount", "count", "routes", "approvers", "depends_on", "remarks")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    VERDICT_FIELD_NUMBER: _ClassVar[int]
    REASONS_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    AMOUNT_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    ROUTES_FIELD_NUMBER: _ClassVar[int]
    APPROVERS_FIELD_NUMBER: _ClassVar[int]
    DEPENDS_ON_FIELD_NUMBER: _ClassVar[int]
    REMARKS_FIELD_NUMBER: _ClassVar[int]
    action: str
    verdict: _call_pb2.Verdict
    reasons: _containers.RepeatedScalarFieldContainer[str]
    parts: _containers.RepeatedCompositeFieldContainer[_call_pb2.Part]
    amount: str
    count: int
    routes: _containers.RepeatedCompositeFieldContainer[_call_pb2.Route]
    approvers: _containers.RepeatedScalarFieldContainer[str]
    depends_on: _containers.RepeatedScalarFieldContainer[str]
    remarks: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, action: _Optional[str] = ..., verdict: _Optional[_Union[_call_pb2.Verdict, str]] = ..., reasons: _Optional[_Iterable[str]] = ..., parts: _Optional[_Iterable[_Union[_call_pb2.Part, _Mapping]]] = ..., amount: _Optional[str] = ..., count: _Optional[int] = ..., routes: _Optional[_Iterable[_Union[_call_pb2.Route, _Mapping]]] = ..., approvers: _Optional[_Iterable[str]] = ..., depends_on: _Optional[_Iterable[str]] = ..., remarks: _Optional[_Iterable[str]] = ...) -> None: ...
