# Scenarios of the official suite that Chartgate cannot pass. Any other failure, or a pass of one of these, fails.
server:
  # Each calls a fixture tool by name, such as test_image_content, and gets unknown_tool.
  - tools-call-image
  - tools-call-audio
  - tools-call-embedded-resource
  - tools-call-mixed-content
  - tools-call-with-progress

  # Each reads a fixture resource under test://.
  - resources-read-text
  - resources-read-binary
  - resources-templates-read

  # Each asks for a fixture prompt, such as test_simple_prompt.
  - prompts-get-simple
  - prompts-get-with-args
  - prompts-get-embedded-resource
  - prompts-get-with-image
  - completion-complete

  # Each needs a fixture tool or prompt that asks the client for input.
  - input-required-result-basic-elicitation
  - input-required-result-basic-list-roots
  - input-required-result-basic-sampling
  - input-required-result-capability-check
  - input-required-result-missing-input-response
  - input-required-result-multi-round
  - input-required-result-multiple-input-requests
  - input-required-result-non-tool-request
  - input-required-result-request-state
  - input-required-result-result-type
  - input-required-result-tampered-state

  # A warning: it sends a null inputResponses to a fixture tool. The SDK reads null as absent, so the answer
  # is unknown_tool and not a protocol error.
  - input-required-result-validate-input:sep-2322-error-on-protocol-error

  # Both call the fixture tool test_missing_capability, which would need the client's sampling.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400

# The suite also runs these without scoring them, and they fail: tasks-* (an extension that Chartgate does not declare),
# json-schema-2020-12 and http-custom-header-server-validation (both need fixture tools).
