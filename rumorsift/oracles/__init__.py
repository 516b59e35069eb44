"""Who answers: a simulation with the hidden labels, or people through files."""
