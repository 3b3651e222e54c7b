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

  # Each needs a fixture tool that asks the client for input.
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums

  # Logging and subscriptions are optional, and Chartgate declares neither.
  - logging-set-level
  - tools-call-with-logging
  - resources-subscribe
  - resources-unsubscribe

  # A warning that no session id is given. Sessions are optional, and Chartgate has none.
  - server-sse-multiple-streams:server-sse-multiple-streams-session

# The suite also runs these without scoring them, and they fail: json-schema-2020-12, which needs a fixture tool.
