# shellcheck shell=bash
# What a reader has done before an example, and does between its lines.

set -euo pipefail

# ready SCHEME
ready() {
    until curl --silent --fail --insecure "$1://127.0.0.1:7420/readyz" >/dev/null; do sleep 0.05; done
}

serve() {
    sayso serve &
    ready http
    sayso apply examples/acme.yaml
}

as_agent() {
    SAYSO_TOKEN=$(sayso key create --agent "$1") "${@:2}"
}

# The first pending card, once there is one.
card() {
    until sayso inbox --json | jq --exit-status --raw-output 'map(select(.state == "pending"))[0].id // empty'; do
        sleep 0.05
    done
}

# mail TO SUBJECT ends with 4 while it waits on a card.
mail() {
    as_agent inbox sayso call mail.send --no-wait --editable --origin direct --task "$2" \
        --args "{\"to\": \"$1\", \"subject\": \"$2\"}" || [ $? = 4 ]
}

# answered ANSWER TO SUBJECT leaves the card in $answered.
answered() {
    mail "$2" "$3"
    answered=$(card)
    sayso "$1" "$answered"
    [ "$1" = deny ] || mail "$2" "$3"
}

certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sayso -keyout tls.key -out tls.crt
}

# Claude Code writes a file, as the call $1 of the session $2.
coding_agent_writes() {
    local event="{\"session_id\": \"$2\", \"tool_use_id\": \"$1\", \"cwd\": \"$PWD\", \"tool_name\": \"Write\",
                  \"tool_input\": {\"file_path\": \"$1.txt\", \"content\": \"new\"}"
    sayso hook claude <<<"$event, \"hook_event_name\": \"PreToolUse\"}" | grep allow
    printf new >"$1.txt"
    sayso hook claude <<<"$event, \"hook_event_name\": \"PostToolUse\"}"
}
