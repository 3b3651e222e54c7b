"""Who answers: a script or a model."""
