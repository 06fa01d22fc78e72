#!/bin/bash
# Sourced by the scripts that run in the node's container.

# background NAME COMMAND...: starts a server, whose output goes to /var/log/NAME.log.
background() {
    setsid "${@:2}" </dev/null >"/var/log/$1.log" 2>&1 &
}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# await WHAT COMMAND...: repeats a command until it succeeds, for five minutes at most.
await() {
    local deadline=$((SECONDS + 300)) output
    until output=$("${@:2}" 2>&1); do
        [ "$SECONDS" -lt "$deadline" ] || fail "waited five minutes for $1: $output"
        sleep 1
    done
}

# prints TEXT COMMAND...: succeeds if the command prints exactly this.
prints() {
    local output
    output=$("${@:2}")
    [ "$output" = "$1" ] && return
    echo "expected \"$1\", got \"$output\""
    return 1
}

# expect WHAT TEXT COMMAND...: fails the test unless the command prints exactly this.
expect() {
    prints "${@:2}" >&2 || fail "$1"
}
