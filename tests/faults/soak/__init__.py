"""The soak: steady edits and real faults on a real control plane, with a judge that shares no logic with the engine."""
