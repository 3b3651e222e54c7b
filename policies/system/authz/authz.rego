# METADATA
# description: |
#   Guard OPA's own API (`--authentication=token --authorization=basic`). The
#   gateway may ask for decisions. Nobody may upload policy or read data.
package system.authz

# METADATA
# entrypoint: true
default allow := false

allow if {
	input.method == "POST"
	["v1", "data", "chartgate", _, "decision"] = input.path
	input.identity != ""
	input.identity == data.gateway.token
}

allow if {
	input.method == "GET"
	input.path == ["health"]
}
