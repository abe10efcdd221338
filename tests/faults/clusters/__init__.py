"""Small clusters for each function, with the edits that people make and what the targets should then hold."""

from tests.faults.clusters import copies, derivations, nodes, tokens, workloads

SETTINGS = {
    **copies.SETTINGS,
    **workloads.SETTINGS,
    **nodes.SETTINGS,
    **tokens.SETTINGS,
    **derivations.SETTINGS,
}
