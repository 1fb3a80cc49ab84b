"""The provider's errors, models, routes and limits, as data. docs/compatibility.md gives the evidence for each."""
